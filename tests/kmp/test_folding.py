"""Code from clang cannot tell that its team is folded."""

import pytest

from tests.kmp.harness import needs_x86
from tests.runtime.hazards import cases_of, check_case

pytestmark = needs_x86
# The kernel's side of a thread is the same for either interface. LLVM's workers outlive their caller.
CASES = cases_of(
    "member_state.c",
    "exceptions.cpp",
    "waits.c",
    "locks.c",
    "lifetimes.c",
    without=("robust_owner_dies", "callers_end", "caller_is_cancelled"),
)


@pytest.mark.parametrize(("name", "case"), CASES)
def test_case_ends_as_on_llvms_runtime(programs, name, case):
    check_case(programs[name], case, mode="at random")
