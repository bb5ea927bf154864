"""Every construct gives what it gives on stock libgomp."""

import pytest

from tests.runtime.harness import ONE_CPU, assert_passed_through, compare, names_in, on_ours, served, served_like_stock

SITUATIONS = {
    "one thread": ((), 1),
    "two threads": ((), 2),
    "three threads on one CPU": (ONE_CPU, 3),
    "eleven threads": ((), 11),
}
PASS_THROUGH_REASONS = {
    "cancellation.c": "cancellation",
    "conditional_lastprivate.c": "unsupported",
    "detach.c": "unsupported",
    "doacross.c": "unsupported",
    "offload.c": "offload",
    "scan.c": "unsupported",
    "task_reductions.c": "unsupported",
    "teams.c": "offload",
}


@pytest.mark.parametrize("situation", SITUATIONS)
@pytest.mark.parametrize("name", names_in("served"))
def test_program_runs_on_our_pool_as_on_stock(programs, name, situation):
    prefix, threads = SITUATIONS[situation]
    served_like_stock(*prefix, programs[name], env={"OMP_NUM_THREADS": threads})


@pytest.mark.parametrize("name", names_in("passed"))
def test_what_we_do_not_implement_goes_to_libgomp(programs, name):
    _, stats = compare(programs[name], env={"OMP_CANCELLATION": "true"})
    assert stats["regions"] == stats["threads_created"] == 0
    assert_passed_through(stats, PASS_THROUGH_REASONS[name.removeprefix("passed/")])


def test_threads_survive_changes_of_team_size(programs):
    result, stats = on_ours(programs["configured/churn.c"])
    assert result.stdout == "4\n"
    assert (stats["regions"], stats["passed_through"], stats["threads_created"]) == (2000, 0, 3)


def test_ordered_loops_overlap(programs):
    assert served(programs["surviving/overlapping_ordered.c"]) == "done\n"


def test_team_of_256(programs):
    served_like_stock(programs["surviving/one_team.c"], 256)
