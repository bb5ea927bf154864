"""The builds of OpenBLAS that people have, and a stand-in with loops of our own."""

import functools
import importlib.metadata
import platform
import shutil
import zipfile
from pathlib import Path

import pytest

from tests.support.commands import PYTHON, run, run_with_stats
from tests.support.compiling import build
from tests.support.conda import conda_environment
from tests.support.once import made_once

PROGRAMS = Path(__file__).parent / "programs"
_INSTALLED = {"numpy": "numpy", "scipy": "scipy", "faiss": "faiss-cpu", "opencv": "opencv-python-headless"}
_WHEELS = {
    "numpy-1.26": ("numpy==1.26.4", "--python-version=3.11"),
    "numpy-2.2": ("numpy==2.2.6", "--python-version=3.11"),
    "numpy-newest": ("numpy", "--python-version=3.14"),
    "numpy-aarch64": ("numpy", "--python-version=3.14", "--platform=manylinux_2_28_aarch64"),
}
_heavy = functools.partial(pytest.param, marks=pytest.mark.heavy)
WITH_OWN_POOL = ["numpy", "debian-pthread", *map(_heavy, ["scipy", "opencv", "conda-pthreads", *list(_WHEELS)[:-1]])]
# conda's OpenMP build hangs on stock with more threads than CPUs, and fails in a forked child.
ROBUST = [*WITH_OWN_POOL, *map(_heavy, ["faiss", "debian-openmp"])]
# The first two and Debian's have the race. The newest have another layout of jobs.
GUARDED = ["numpy", *map(_heavy, ["numpy-2.2", "numpy-newest", "debian-pthread", "conda-pthreads"])]
ALL = [*ROBUST, _heavy("conda-openmp")]


def openblas(name):
    """The library of that build, which is fetched when it is first asked for."""
    if name in _INSTALLED:
        files = importlib.metadata.files(_INSTALLED[name])
        return next(Path(file.locate()) for file in files if "openblas" in file.name and ".so" in file.name)
    source, _, kind = name.partition("-")
    if source == "debian":
        path = Path(f"/usr/lib/{platform.machine()}-linux-gnu/openblas-{kind}/libopenblas.so.0")
        return path if path.exists() else pytest.skip(f"libopenblas0-{kind} is not installed")
    if source == "conda":
        folder = conda_environment(f"libopenblas=*=*{kind}*")
    else:
        folder = made_once(functools.partial(_unpack_libraries, _WHEELS[name]), _WHEELS[name])
    return next(folder.glob("*lib*/lib*openblas*.so"))


def _unpack_libraries(requirement, folder):
    run(PYTHON, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "-d", folder, *requirement)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder, [member for member in wheel.namelist() if ".libs/" in member])


def beside(library):
    """A wheel's libraries find each other only through the extension module that loads them."""
    return {"LD_LIBRARY_PATH": library.parent}


def stand_in(folder, loop, *flags, compiler=None):
    flags = ("-shared", "-fPIC", f"-DLOOP={loop}", *flags)
    return build(PROGRAMS / "stand_in.c", folder / "libopenblas.so", *flags, compiler=compiler, openmp=False)


def cured(*command, flags=(), **options):
    """The output of a command whose copies of OpenBLAS were all cured, and waited in our code."""
    result, stats = run_with_stats(*command, flags=["--keep-threads", *flags], **options)
    assert stats["openblas"], stats
    assert all(copy["cured"] and copy["loops"] and copy["reason"] is None for copy in stats["openblas"]), stats
    assert all(copy["guarded"] for copy in stats["openblas"]), stats
    assert stats["openblas_waits"] > 0
    return result.stdout


def refused(*command, flags=(), **options):
    """The output of a command whose one copy stayed as it was, and the reason."""
    result, stats = run_with_stats(*command, flags=["--keep-threads", *flags], **options)
    (copy,) = stats["openblas"]
    assert (copy["cured"], copy["loops"], stats["openblas_waits"]) == (False, 0, 0)
    return result.stdout, copy["reason"]


def needs(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
