"""Programs from the newest gcc that conda-forge has, beside that release's libgomp."""

import pytest

from tests.runtime.harness import ONE_CPU, Programs, folded_like_stock, names_in, served_like_stock
from tests.runtime.random_programs import program
from tests.runtime.test_symbols import SINCE_GCC_13, openmp_symbols
from tests.support.compiling import build
from tests.support.conda import conda_environment
from unspin.native import library_path

pytestmark = pytest.mark.heavy

THREADS = {"OMP_NUM_THREADS": 3}


@pytest.fixture(scope="module")
def toolchain():
    return conda_environment("gcc>=16", "gxx", "gfortran")


@pytest.fixture(scope="module")
def newest_programs(toolchain, tmp_path_factory):
    compilers = {".c": toolchain / "bin/gcc", ".cpp": toolchain / "bin/g++", ".f90": toolchain / "bin/gfortran"}
    return Programs(tmp_path_factory.mktemp("newest"), "-fopenmp-allocators", "-w", compilers=compilers)


@pytest.mark.parametrize("name", names_in("served", "newest"))
def test_program_runs_on_our_pool_as_on_stock(newest_programs, name):
    served_like_stock(newest_programs[name], env=THREADS)


@pytest.mark.parametrize("seed", range(1000, 1016))
def test_random_program_prints_the_same_as_on_stock(toolchain, tmp_path, seed):
    source = tmp_path / "random.c"
    source.write_text(program(seed))
    binary = build(source, tmp_path / "random", "-O0", compiler=toolchain / "bin/gcc")
    check = folded_like_stock if seed % 2 else served_like_stock
    check(*(ONE_CPU if seed % 3 == 0 else ()), binary, env=THREADS)


def test_our_newest_exports_are_tested_and_have_libgomps_versions(toolchain, newest_programs):
    theirs = {name.replace("@@", "@") for name in openmp_symbols("defined", toolchain / "lib/libgomp.so.1")}
    imports = openmp_symbols("undefined", *(newest_programs[name] for name in names_in("newest")))
    assert openmp_symbols("defined", library_path()) & theirs & imports >= SINCE_GCC_13
