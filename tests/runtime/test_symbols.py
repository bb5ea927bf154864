"""No entry point goes untested, and what we export stays invisible to probes."""

import importlib.metadata

import pytest

from tests.runtime.harness import names_in
from tests.support.commands import run
from unspin.native import library_path

WHEELS = ("torch", "scikit-learn", "xgboost-cpu", "lightgbm", "faiss-cpu", "numba", "numpy", "scipy")
# The system's gcc may be too old for these, so test_newest_gcc.py checks them.
SINCE_GCC_13 = {
    "GOMP_taskwait_depend_nowait@GOMP_5.1.1",
    "GOMP_interop@GOMP_5.1.3",
    "omp_target_memcpy_async@OMP_5.1.1",
    "omp_target_memcpy_rect_async@OMP_5.1.1",
    "omp_target_memset_async@GOMP_6.0.1",
    "omp_in_explicit_task@OMP_5.2",
    "omp_in_explicit_task_@OMP_5.2",
}


def openmp_symbols(which, *files):
    """NAME@VERSION of the strong symbols in libgomp's versions; a default version keeps its second @."""
    lines = run("nm", "--dynamic", f"--{which}-only", *files).stdout.splitlines()
    symbols = (line.split()[-2:] for line in lines if " GOMP_" in line or " omp_" in line)
    return {name for kind, name in symbols if kind not in "wA" and not name.endswith("@VERSION")}


@pytest.fixture(scope="module")
def served_imports(programs):
    return openmp_symbols("undefined", *(programs[name] for name in names_in("served", "configured")))


def test_every_symbol_that_the_wheels_import_is_tested_on_our_pool(served_imports):
    libraries = [
        file.locate()
        for wheel in WHEELS
        for file in importlib.metadata.files(wheel)
        if ".so" in file.suffixes and not file.name.startswith("libgomp")
    ]
    imports = openmp_symbols("undefined", *libraries)
    assert "GOMP_parallel@GOMP_4.0" in imports
    assert imports - served_imports == set()


def test_every_symbol_that_we_export_is_tested(served_imports):
    exports = openmp_symbols("defined", library_path())
    assert "GOMP_parallel@GOMP_4.0" in exports
    assert exports - served_imports - SINCE_GCC_13 == set()


def test_exports_have_libgomps_versions_but_not_as_defaults():
    libgomp = run("gcc", "-print-file-name=libgomp.so.1").stdout.strip()
    theirs = {name.replace("@@", "@") for name in openmp_symbols("defined", libgomp)}
    assert openmp_symbols("defined", library_path()) - theirs - SINCE_GCC_13 == set()
