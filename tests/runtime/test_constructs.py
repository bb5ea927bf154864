"""Every construct gives what it gives on stock libgomp."""

import importlib.metadata

import pytest

from tests.runtime.harness import (
    ONE_CPU,
    assert_passed_through,
    at_random,
    compare,
    folded,
    folded_like_stock,
    names_in,
    on_ours,
    served,
    served_like_stock,
)
from tests.support.cgroups import pids_limit

SITUATIONS = {
    "one thread": (served_like_stock, (), 1),
    "two threads": (served_like_stock, (), 2),
    "three threads on one CPU": (served_like_stock, ONE_CPU, 3),
    "eleven threads folded at random": (folded_like_stock, (), 11),
}


@pytest.mark.parametrize("situation", SITUATIONS)
@pytest.mark.parametrize("name", names_in("served"))
def test_program_runs_on_our_pool_as_on_stock(programs, name, situation):
    check, prefix, threads = SITUATIONS[situation]
    check(*prefix, programs[name], env={"OMP_NUM_THREADS": threads})


def test_random_mode_folds_unfolds_and_rescues(programs):
    _, stats = on_ours(programs["configured/churn.c"], env=at_random())
    assert 0 < stats["regions_run_by_caller"] < stats["regions_folded"] < stats["regions"]
    assert stats["rescues"] > 0


@pytest.mark.parametrize("check", [served_like_stock, folded_like_stock])
@pytest.mark.parametrize("prefix", [(), ONE_CPU])
def test_cancellation(programs, prefix, check):
    output = check(*prefix, programs["configured/cancellation.c"], env={"OMP_CANCELLATION": "true"})
    assert output == "0 escaped\n0 cancelled tasks ran, and 1 later\n"


def test_offloading_beside_cancellation(programs):
    served_like_stock(programs["served/offload.c"], env={"OMP_CANCELLATION": "true"})


def test_spare_workers_end_where_threads_are_scarce(programs):
    with pids_limit(24) as limited:
        assert served_like_stock(*limited, programs["configured/scarce_threads.c"]) == "done\n"


@pytest.mark.parametrize("name", ["doacross.c", "task_reductions.c", "detach.c", "teams.c", "affinity_format.c"])
def test_every_region_that_passes_through_is_counted(programs, name):
    program, threads = programs[f"served/{name}"], {"OMP_NUM_THREADS": 2}
    result, stats = on_ours(program, env=threads)
    # A list this long is left to libgomp.
    output, passed_stats = compare(program, env={"OMP_NUM_THREADS": ",".join("2" * 17)})
    assert_passed_through(passed_stats, "unsupported-setting")
    assert (output, passed_stats["passed_through"]) == (result.stdout, stats["regions"])


def test_threads_survive_changes_of_team_size(programs):
    result, stats = on_ours(programs["configured/churn.c"])
    assert result.stdout == "4\n"
    assert (stats["regions"], stats["passed_through"], stats["threads_created"]) == (2000, 0, 3)


@pytest.mark.parametrize("name", ["overlapping_ordered.c", "all_memory.c", "outside_events.c"])
def test_program_that_the_installed_libgomp_may_get_wrong(programs, name):
    assert served(programs[f"surviving/{name}"]) == folded(programs[f"surviving/{name}"]) == "done\n"


@pytest.mark.parametrize("wheel", ["scikit-learn", "torch"])
@pytest.mark.parametrize("name", ["nesting.c", "settings.c", "nest_locks.c", "exclusion.c", "thread_state.c"])
def test_program_runs_as_on_the_older_libgomp_of_a_wheel(programs, tmp_path, wheel, name):
    copy = next(file for file in importlib.metadata.files(wheel) if file.name.startswith("libgomp"))
    (tmp_path / "libgomp.so.1").symlink_to(copy.locate())
    folded_like_stock(programs[f"served/{name}"], env={"LD_LIBRARY_PATH": tmp_path, "OMP_NUM_THREADS": 3})


@pytest.mark.parametrize("name", names_in("served"))
def test_program_runs_with_256_members(programs, name):
    served_like_stock(programs[name], env={"OMP_NUM_THREADS": 256})


def test_team_of_256(programs):
    folded_like_stock(programs["surviving/one_team.c"], 256)
