"""A program cannot tell that its team is folded."""

import pytest

from tests.runtime.harness import on_ours
from tests.runtime.hazards import EXPECTING_GUESTS, MODES, cases_of, check_case

pytestmark = pytest.mark.parametrize("mode", MODES)


@pytest.mark.parametrize(("name", "case"), cases_of("member_state.c", "exceptions.cpp"))
def test_a_member_keeps_its_state(programs, name, case, mode):
    check_case(programs[name], case, mode=mode)


@pytest.mark.parametrize(("name", "case"), cases_of("waits.c"))
def test_a_wait_that_the_runtime_cannot_see_ends(programs, name, case, mode):
    assert check_case(programs[name], case, mode=mode)["rescues"] > 0


@pytest.mark.parametrize(("name", "case"), cases_of("locks.c"))
def test_a_lock_belongs_to_its_member(programs, name, case, mode):
    check_case(programs[name], case, mode=mode)


@pytest.mark.parametrize(("name", "case"), cases_of("kernel_thread.c", "children.c"))
def test_a_member_has_a_kernel_thread_of_its_own(programs, name, case, mode):
    check_case(programs[name], case, mode=mode)


@pytest.mark.parametrize(("name", "case"), cases_of("handlers.c"))
def test_a_signal_reaches_its_thread(programs, name, case, mode):
    check_case(programs[name], case, mode=mode)


@pytest.mark.parametrize(("name", "case"), cases_of("lifetimes.c"))
def test_teams_change_and_end(programs, name, case, mode):
    check_case(programs[name], case, mode=mode)


@pytest.mark.parametrize(("name", "case"), cases_of("beyond_libgomp.c"))
def test_what_hangs_on_libgomp_ends(programs, name, case, mode):
    prefix, env = MODES[mode]
    result, stats = on_ours(*prefix, programs[name], case, env=EXPECTING_GUESTS | env)
    assert result.stdout == "done\n"
    assert stats["regions_folded"] > 0
