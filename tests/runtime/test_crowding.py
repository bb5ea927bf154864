"""How many threads a caller takes, on made-up machines and a made-up clock, so that no test depends on this one."""

from pathlib import Path
from typing import NamedTuple

import pytest

from tests.runtime.harness import PROGRAMS
from tests.support.commands import run
from tests.support.compiling import build

NATIVE = Path(__file__).parents[2] / "native"


class Threads(NamedTuple):
    at_end: int
    mean: float
    files_read: int


def stage(milliseconds, competitors=0, elsewhere=0, rivals=0, quota=0):
    """Threads `elsewhere` are runnable but take nothing from us, as on other CPUs or at a low priority."""
    return f"{milliseconds}:{competitors + rivals + elsewhere}:{competitors + rivals}:{rivals}:{quota}"


@pytest.fixture(scope="module")
def last_of(tmp_path_factory):
    flags = ("-D_GNU_SOURCE", f"-I{NATIVE}", NATIVE / "fold/crowding.c", NATIVE / "wait/contention.c")
    output = tmp_path_factory.mktemp("crowding") / "crowding"
    program = build(PROGRAMS / "scripted_crowding.c", output, *flags, openmp=False)

    def last_of(*stages, cpus, machine=None, kernel="linux"):
        at_end, mean, files_read = run(program, machine or cpus, cpus, kernel, *stages).stdout.split()[-3:]
        return Threads(int(at_end), float(mean), int(files_read))

    return last_of


@pytest.mark.parametrize("cpus", [2, 64])
def test_a_caller_alone_has_every_cpu(last_of, cpus):
    assert last_of(stage(500), cpus=cpus)[:2] == (cpus, cpus)


@pytest.mark.parametrize(("quota", "threads"), [(1, 1), (1.9, 2), (4, 4)])
def test_a_quota_is_rounded_up(last_of, quota, threads):
    assert last_of(stage(500, quota=quota), cpus=64).mean == threads


@pytest.mark.parametrize(("before", "after", "threads"), [(2, 6, 6), (6, 2, 2), (2, 0, 64)])
def test_a_quota_that_changes_is_followed(last_of, before, after, threads):
    assert last_of(stage(500, quota=before), stage(150, quota=after), cpus=64).at_end == threads


def test_looks_are_spaced_out_where_files_are_slow_to_read(last_of):
    busy = stage(3000, competitors=1)
    slow = last_of(busy, busy, cpus=2, kernel="emulated")
    assert slow.mean < 1.1
    assert slow.files_read < last_of(busy, busy, cpus=2).files_read / 4


def test_a_busy_neighbour_is_noticed_where_the_kernel_counts_nothing(last_of):
    busy = stage(3000, competitors=1)
    assert last_of(stage(500), cpus=2, kernel="sandbox").mean == 2
    assert last_of(busy, busy, cpus=2, kernel="sandbox").mean < 1.1
    assert last_of(busy, stage(300), cpus=2, kernel="sandbox").at_end == 2


def test_a_busy_neighbour_is_left_its_cpu_and_gives_it_back_at_once(last_of):
    busy = stage(3000, competitors=1)
    assert last_of(stage(100), stage(24, competitors=1), cpus=2).at_end == 1
    assert last_of(busy, cpus=2).mean < 1.03
    assert last_of(stage(500, competitors=1), stage(5), cpus=2).at_end == 2


def test_a_large_machine_is_shared(last_of):
    assert 24 <= last_of(stage(100, competitors=32), stage(500, competitors=32), cpus=64).mean <= 44


@pytest.mark.parametrize(("rivals", "threads"), [(1, 4), (3, 2), (7, 1), (30, 1)])
def test_callers_in_one_process_share_at_once(last_of, rivals, threads):
    assert last_of(stage(100), stage(2, rivals=rivals, competitors=8), cpus=8).at_end == threads


@pytest.mark.parametrize("machine", [32, 64])
def test_threads_that_take_nothing_do_not_count(last_of, machine):
    assert last_of(stage(1000, elsewhere=80), cpus=32, machine=machine).mean == 32


def test_own_cpus_on_a_full_host_are_taken_again_after_a_burst(last_of):
    burst = stage(30, competitors=64, elsewhere=80)
    assert last_of(burst, cpus=32, machine=64).at_end < 16
    assert last_of(burst, stage(100, elsewhere=80), cpus=32, machine=64).at_end == 32


def test_tries_that_fail_become_rare(last_of):
    crowded = stage(3000, competitors=1, elsewhere=10)
    assert last_of(crowded, crowded, cpus=2, machine=64).mean < 1.1
