"""Members that poll each other, as in MKL's LAPACK, are moved to separate CPUs. No others are, and no mask changes."""

import importlib.metadata
import re

import pytest

from tests.kmp.harness import clang_programs, needs_x86
from tests.runtime.harness import CPUS, served
from tests.support.commands import run

pytestmark = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
NAME = "configured/polling.c"
HALF_OF_THE_REGIONS = 20


def regions_apart(program, *arguments, **options):
    return int(served("taskset", "-c", f"{CPUS[0]},{CPUS[1]}", program, *arguments, **options))


@pytest.mark.alone
def test_polling_members_are_parted(programs):
    assert regions_apart(programs[NAME], "mkl") > HALF_OF_THE_REGIONS


@pytest.mark.alone
def test_other_members_stay_where_the_kernel_has_them(programs):
    assert regions_apart(programs[NAME], "other") < HALF_OF_THE_REGIONS


@pytest.mark.alone
def test_the_users_wait_policy_turns_it_off(programs):
    assert regions_apart(programs[NAME], "mkl", env={"GOMP_SPINCOUNT": "1000"}) < HALF_OF_THE_REGIONS


def test_a_member_never_leaves_its_own_mask(programs):
    assert regions_apart(programs[NAME], "mkl", "pinned") == 0


@needs_x86
@pytest.mark.heavy
@pytest.mark.alone
def test_on_llvms_interface(tmp_path):
    program = clang_programs(tmp_path)[NAME]
    assert regions_apart(program, "mkl") > HALF_OF_THE_REGIONS > regions_apart(program, "other")


@needs_x86
@pytest.mark.heavy
@pytest.mark.parametrize(
    ("package", "library"), [("torch", "libtorch_cpu"), ("mkl", "libmkl_intel_thread"), ("mkl", "libmkl_gnu_thread")]
)
def test_mkl_still_names_its_regions(package, library):
    path = next(file.locate() for file in importlib.metadata.files(package) if file.name.startswith(f"{library}.so"))
    assert re.search(r" t mkl_lapack_dgetrf\.", run("nm", "--no-sort", path).stdout)
