"""What happens to long-lived processes: forks, signals, exits and limits."""

import signal

import pytest

from tests.runtime.harness import (
    ONE_CPU,
    assert_served,
    at_random,
    folded,
    folded_like_stock,
    on_ours,
    served,
    served_like_stock,
)
from tests.support.cgroups import cpu_quota, pids_limit

in_three_ways = pytest.mark.parametrize(
    ("prefix", "env"), [((), {}), (ONE_CPU, {}), ((), at_random())], ids=["all CPUs", "one CPU", "folded at random"]
)


@in_three_ways
def test_forks_four_deep(programs, prefix, env):
    result, stats = on_ours(*prefix, programs["surviving/forks_deep.c"], env=env)
    assert result.stdout == "done\n"
    assert_served(stats)
    assert stats["processes"] >= 31
    assert stats["regions_folded"] > 0 or not env


@in_three_ways
def test_fork_while_other_threads_are_inside_regions(programs, prefix, env):
    assert served(*prefix, programs["surviving/fork_beside_regions.c"], env=env) == "done\n"


def test_thousands_of_threads_come_and_go_without_a_leak(programs):
    threads = 3000
    heap_growth, address_space_growth = map(int, served(programs["surviving/thread_turnover.c"], threads).split())
    # The smallest allocation takes 32 bytes. glibc keeps 40 MB of stacks for reuse, and a few are still in use.
    assert heap_growth < threads * 16
    assert address_space_growth < 200 << 20


@pytest.mark.heavy
def test_a_team_allocates_its_shared_state_once(programs):
    # The threshold has glibc give each round's block back.
    assert int(served(programs["surviving/large_reduction.c"], env={"MALLOC_MMAP_THRESHOLD_": 1 << 20})) < 24 << 10


@pytest.mark.parametrize("prefix", [(), ONE_CPU], ids=["all CPUs", "one CPU"])
def test_signals_inside_regions(programs, prefix):
    served_like_stock(*prefix, programs["surviving/signals.c"])


def test_stop_and_continue_inside_regions(programs):
    folded_like_stock(programs["surviving/stopped.c"])


@pytest.mark.parametrize("member", [0, 2])
@pytest.mark.parametrize(
    ("how", "status", "output"),
    [("exit", 7, "exit handler\n"), ("exec", 8, "replaced\n"), ("terminate", -signal.SIGTERM, "")],
)
def test_process_ends_inside_a_region(programs, member, how, status, output):
    result, stats = on_ours(programs["surviving/endings.c"], how, member, check=False)
    assert (result.returncode, result.stdout) == (status, output)
    assert_served(stats)


@pytest.mark.parametrize(("how", "status"), [("return", 9), ("pthread_exit", 0)])
def test_workers_do_not_hold_up_the_end_of_main(programs, how, status):
    result, stats = on_ours(programs["surviving/endings.c"], how, 0, check=False)
    assert (result.returncode, result.stdout) == (status, "exit handler\n")
    assert_served(stats)


@pytest.mark.parametrize("when", ["before", "after"])
def test_descriptors_closed_and_reused(programs, when):
    assert folded(programs["surviving/descriptors.c"], when) == "untouched\n"


def assert_refused(result, *words):
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    assert all(word in result.stderr for word in words), result.stderr


def test_team_beyond_the_pids_limit_is_refused_by_name(programs):
    with pids_limit(6) as limited:
        result, _ = on_ours(*limited, programs["surviving/one_team.c"], 12, check=False)
    assert_refused(result, "pids.max", "6")


def test_team_that_just_fits_the_pids_limit_runs(programs):
    with pids_limit(6) as limited:
        assert folded(*limited, programs["surviving/one_team.c"], 6) == "team of 6\n"


def test_team_beyond_the_address_space_limit_is_refused_by_name(programs):
    command = ("prlimit", f"--as={1 << 30}", programs["surviving/one_team.c"], 12)
    result, _ = on_ours(*command, env={"OMP_STACKSIZE": "256M"}, check=False)
    assert_refused(result, "ulimit -v")


def test_throttled_by_a_quota(programs):
    with cpu_quota(0.5) as limited:
        served_like_stock(*limited, programs["served/sections.c"], env={"OMP_NUM_THREADS": 4})
