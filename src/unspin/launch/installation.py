"""`unspin install` and `uninstall`: a .pth file, and the environment's own copy of what that file runs.

The copy needs nothing outside the environment, so it works whatever becomes of the unspin that made it.
"""

import contextlib
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from unspin import native
from unspin.errors import UnspinError
from unspin.launch.preload import library_for
from unspin.plan.deployment import target_budget
from unspin.plan.environment import user_environment
from unspin.plan.planner import YIELDS_TO, Options, Runtime, make_plan
from unspin.startup import inside
from unspin.system.writing import replace_file
from unspin.version import __version__

PACKAGE = "_unspin"
# Read in the order of their names, and another may import a library.
_PTH_NAME = "00-unspin.pth"
# Python would report an error in this line at every start, as when the copy has been deleted by hand.
_PTH = f"""# Written by `unspin install`, and removed by `unspin uninstall`.
import sys; exec("try: import {PACKAGE}\\nexcept Exception: pass", {{}})
"""
_DRAFT_PREFIX = f"{PACKAGE}-draft-"
_ORIGIN_NAME = "origin.json"
_COPIED = ("errors.py", "native.py", "version.py", "words.py", "catalog", "system", "startup", "plan", "launch", "api")
_OLDEST_PYTHON = [3, 11]
_TIMEOUT_SECONDS = 120
_QUESTION = f"""
import json, os, sys, sysconfig
print("\\n" + json.dumps([sys.prefix, sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"), sys.version_info[:2],
    sys.prefix != getattr(sys, "base_prefix", sys.prefix), getattr(sys.modules.get("{PACKAGE}"), "__file__", None)]))
"""
# Unchecked, since an image's layers and copies of an environment change the times that Python would compare.
_COMPILE = ("-m", "compileall", "-q", "--invalidation-mode", "unchecked-hash")


class Target(NamedTuple):
    """A Python, and the environment that it runs."""

    python: str
    prefix: str
    site_packages: str
    standard_library: str
    version: list[int]
    is_virtual: bool
    started_copy: str | None = None  # the `__init__.py` of the copy that ran as it started

    @property
    def pth(self) -> Path:
        return Path(self.site_packages, _PTH_NAME)

    @property
    def package(self) -> Path:
        return Path(self.site_packages, PACKAGE)

    def inherited(self) -> "Target | None":
        """With another's site-packages, where that is what turns unspin on, as under --system-site-packages."""
        if self.started_copy and not self.pth.exists():
            return self._replace(site_packages=str(Path(self.started_copy).parents[1]))
        return None


def run_python(
    python: str, *arguments: str, environ: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Leaves no bytecode in the environment, and imports nothing from the working folder."""
    environ = user_environment(os.environ) if environ is None else environ
    try:
        return subprocess.run(
            [python, "-I", "-B", *arguments],
            env=environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except OSError as error:
        raise UnspinError(f"cannot run {python}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise UnspinError(f"{python} gave no answer within {_TIMEOUT_SECONDS} s") from None


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def target_of(python: str) -> Target:
    answer = run_python(python, "-c", _QUESTION)
    try:
        return Target(python, *json.loads(last_line(answer.stdout)))
    except (ValueError, TypeError):
        said = last_line(answer.stderr)[:200]
        raise UnspinError(f"{python} did not answer as Python 3 does" + (f": {said!r}" if said else "")) from None


def install(target: Target) -> list[Path]:
    """Returns the files that it wrote. An earlier installation is replaced."""
    _check_is_suitable(target)
    _check_is_ours(target)
    files = _files_for(target)
    origin = {"version": __version__, "digest": _digest(files), "python": sys.executable}
    files[_ORIGIN_NAME] = json.dumps(origin).encode()
    with _changing(target), tempfile.TemporaryDirectory(prefix=_DRAFT_PREFIX, dir=target.site_packages) as aside:
        draft = Path(aside, "new")
        for name, data in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(data)
        compiled = run_python(target.python, *_COMPILE, "-d", str(target.package), str(draft))
        if compiled.returncode:
            raise UnspinError(f"{target.python} cannot compile unspin: {last_line(compiled.stdout + compiled.stderr)}")
        # Pythons may be starting meanwhile, so each change is one rename.
        if target.package.exists():
            target.package.rename(Path(aside, "old"))
        draft.rename(target.package)
        replace_file(target.pth, _PTH.encode())
    return [target.pth, *sorted(path for path in target.package.rglob("*") if path.is_file())]


def uninstall(target: Target) -> list[Path]:
    """Returns what it removed."""
    _check_is_ours(target)
    drafts = Path(target.site_packages).glob(f"{_DRAFT_PREFIX}*")  # of an `install` that was killed
    present = [path for path in (target.pth, target.package, *drafts) if path.exists()]
    with _changing(target):
        for path in present:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    return present


def installed_version(target: Target) -> tuple[str, bool] | None:
    """The version of the environment's copy, and whether `install` would now write the same."""
    try:
        origin = json.loads((target.package / _ORIGIN_NAME).read_bytes())
        return str(origin["version"]), origin["digest"] == _digest(_files_for(target))
    except (OSError, ValueError, KeyError, TypeError):
        return None


@contextlib.contextmanager
def _changing(target: Target) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnspinError(f"cannot change {target.site_packages}: {error.strerror}") from None


def _check_is_suitable(target: Target) -> None:
    instead = "use `unspin run`, or give --python a venv, uv or conda environment of your own"
    if not (target.is_virtual or Path(target.prefix, "conda-meta").is_dir()):
        is_managed = target.prefix in ("/", "/usr") or Path(target.standard_library, "EXTERNALLY-MANAGED").exists()
        # The Python of an image, into which pip has put unspin itself, is that image's one environment.
        if is_managed or os.path.realpath(target.prefix) != os.path.realpath(sys.prefix):
            raise UnspinError(f"{target.python} is a system Python, which other programs rely on: {instead}")
    if target.version < _OLDEST_PYTHON:
        have, need = (".".join(map(str, version)) for version in (target.version, _OLDEST_PYTHON))
        raise UnspinError(f"{target.python} is Python {have}, and `unspin install` needs {need}: use `unspin run`")
    # By its mode too, since root may write anywhere.
    if not (os.access(target.site_packages, os.W_OK) and os.stat(target.site_packages).st_mode & 0o222):
        raise UnspinError(f"{target.site_packages} is read-only: {instead}")


def _check_is_ours(target: Target) -> None:
    marks = (target.package / _ORIGIN_NAME, target.pth)
    if target.package.exists() and not any(mark.exists() for mark in marks):
        raise UnspinError(f"{target.package} was not written by unspin, so it stays: move it away first")


def _entry_point(runtime: Runtime) -> str:
    """The copy's `__init__.py`, which holds what no start has the time to work out."""
    plan = make_plan(Options(), {}, target_budget(1), runtime)
    defaults = {each.name: (each.value, YIELDS_TO[each.name]) for each in plan.settings if each.name in YIELDS_TO}
    hooked = (*inside.HOOKS, *inside.SIZED_BY_VARIABLE)
    return f"from {PACKAGE}.launch.installed import start\n\nstart({defaults!r}, {hooked!r})\n"


def _files_for(target: Target) -> dict[str, bytes]:
    root = Path(native.__file__).parent
    sources = (path for name in _COPIED for path in (root / name, *(root / name).rglob("*")) if path.suffix == ".py")
    files = {path.relative_to(root).as_posix(): _renamed(path.read_bytes()) for path in sources}
    runtime = library_for(target.python, os.environ)
    files["__init__.py"] = _entry_point(runtime).encode()
    # Not imported, since that sets KMP_DUPLICATE_LIB_OK.
    files["threadpoolctl.py"] = Path(str(getattr(find_spec("threadpoolctl"), "origin", ""))).read_bytes()
    if runtime.path:
        files[f"lib/{native.RUNTIME}"] = Path(runtime.path).read_bytes()
    return files


def _renamed(source: bytes) -> bytes:
    """Makes a file import from the copy, which so never mixes with an unspin that the environment has."""
    source = re.sub(rb"(?m)^( *from )unspin\b", rb"\1" + PACKAGE.encode(), source)
    return re.sub(rb"(?m)^( *)(import threadpoolctl)$", rb"\1from %b \2" % PACKAGE.encode(), source)


def _digest(files: Mapping[str, bytes]) -> str:
    return hashlib.sha256(b"".join(name.encode() + files[name] for name in sorted(files))).hexdigest()
