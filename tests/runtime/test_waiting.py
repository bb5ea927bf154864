"""The table of waiting in docs/runtime.md, on a made-up clock, so that no test depends on this machine's speed."""

from pathlib import Path
from typing import NamedTuple

import pytest

from tests.runtime.harness import PROGRAMS
from tests.support.commands import run
from tests.support.compiling import build

NATIVE = Path(__file__).parents[2] / "native"
SHORT, LONG = 120, 5000  # microseconds that a wait lasts
BRIEF = 12  # microseconds of spinning, until waking has been seen to cost more
NEVER = -1


class Waits(NamedTuple):
    yields: int
    slept_after_us: int  # of the last


def waits(length_us, beside="nobody", count=1):
    return f"{count}:{length_us}:{beside}"


@pytest.fixture(scope="module")
def last_of(tmp_path_factory):
    sources = [NATIVE / f"wait/{name}.c" for name in ("waiting", "bell", "contention")]
    flags = ("-D_GNU_SOURCE", f"-I{NATIVE}", "-pthread", *sources)
    program = build(PROGRAMS / "scripted_waits.c", tmp_path_factory.mktemp("waits") / "waits", *flags, openmp=False)

    def last_of(*script, policy="adaptive"):
        # A thread's first waits cannot tell that it is alone on its CPU.
        lines = run(program, policy, waits(2, count=5), *script).stdout.splitlines()
        return Waits(*map(int, lines[-1].split()))

    return last_of


def test_a_short_wait_on_a_free_cpu_never_sleeps(last_of):
    assert last_of(waits(30, count=1000)) == (0, NEVER)
    assert last_of(waits(SHORT)) == (2, NEVER)


@pytest.mark.parametrize("policy", ["adaptive", "outnumbers"])
def test_a_long_wait_sleeps_within_a_millisecond(last_of, policy):
    assert 700 < last_of(waits(LONG), policy=policy).slept_after_us < 1000


def test_a_teammate_gets_the_cpu_at_once(last_of):
    assert last_of(waits(3, "teammate", count=1000)) == (1000, NEVER)


def test_a_teammates_long_turn_is_neither_spin_nor_a_strangers_slice(last_of):
    assert last_of(waits(500, "slow,teammate", count=1000)) == (2000, NEVER)


def test_spinning_resumes_when_the_teammate_has_left(last_of):
    assert last_of(waits(3, "teammate"), waits(SHORT), waits(30)) == (0, NEVER)


def test_handing_the_cpu_over_in_vain_ends_in_sleep(last_of):
    last = last_of(waits(500, "teammate"))
    assert last.yields == 8
    assert last.slept_after_us != NEVER


def test_a_thread_sleeps_for_its_teammate_where_the_kernel_ignores_yields(last_of):
    assert last_of(waits(3, "teammate", count=1000), waits(SHORT, "deaf,teammate")) == (2, 0)


@pytest.mark.parametrize("policy", ["outnumbers", "spin=1000000"])
def test_a_large_team_or_a_users_spin_time_goes_on_handing_over(last_of, policy):
    last = last_of(waits(500, "teammate"), policy=policy)
    assert last.yields > 40
    assert last.slept_after_us == NEVER


@pytest.mark.parametrize("kernel", ["", "sandbox"])
@pytest.mark.parametrize("pool", ["adaptive", "foreign", "idle", "idle,foreign"])
@pytest.mark.parametrize("neighbour", ["stranger", "container"])
def test_any_busy_neighbour_is_noticed(last_of, kernel, pool, neighbour):
    noticed = waits(SHORT, neighbour, count=60)
    later = last_of(noticed, waits(SHORT, neighbour, count=20), policy=f"{pool},{kernel}")
    assert later.slept_after_us == BRIEF
    assert later.yields <= 1  # to see whether it has gone
    assert last_of(noticed, waits(SHORT, count=3000), policy=f"{pool},{kernel}").slept_after_us == NEVER


@pytest.mark.parametrize("policy", ["adaptive", "spin=200000000", "outnumbers"])
@pytest.mark.parametrize("neighbours", ["stranger", "stranger,teammate"])
def test_a_stranger_seldom_gets_a_slice_whatever_the_policy(last_of, policy, neighbours):
    assert last_of(waits(SHORT, neighbours, count=2000), policy=policy).yields < 20


def test_a_team_that_has_pinned_itself_is_not_taken_to_share_a_cpu(last_of):
    assert last_of(waits(30, count=100), policy="outnumbers") == (0, NEVER)


def test_a_users_spin_time_is_capped_in_a_team_larger_than_the_mask(last_of):
    """A teammate at work on the same CPU leaves no trace there."""
    assert last_of(waits(LONG), policy="spin=3000000,outnumbers").slept_after_us == 750


def test_a_short_wait_makes_no_system_call_where_those_are_dear(last_of):
    assert last_of(waits(SHORT, "teammate", count=100), policy="dear,quota=1") == (0, NEVER)
    assert 160 <= last_of(waits(LONG), policy="dear,quota=1").slept_after_us < 170


def test_a_hypervisors_pause_is_no_neighbour(last_of):
    assert last_of(waits(SHORT, "hypervisor", count=90)).slept_after_us == NEVER


def test_four_long_waits_stop_the_spinning_until_a_short_one(last_of):
    assert last_of(waits(LONG, count=3), waits(SHORT)).slept_after_us == NEVER
    assert last_of(waits(LONG, count=4), waits(SHORT)).slept_after_us == BRIEF
    assert last_of(waits(LONG, count=4), waits(SHORT, count=2)).slept_after_us == NEVER


@pytest.mark.parametrize("quota", [1, 1.5])
def test_a_team_beyond_its_quota_spins_briefly(last_of, quota):
    assert last_of(waits(SHORT), policy=f"quota={quota}").slept_after_us == BRIEF


@pytest.mark.parametrize("spin_us", [0, 50, 3000])
def test_a_users_spin_time_is_kept(last_of, spin_us):
    assert last_of(waits(LONG), policy=f"spin={spin_us * 1000}").slept_after_us == spin_us


def test_a_librarys_own_pool_spins_for_longer_on_a_free_cpu(last_of):
    assert last_of(waits(LONG), policy="foreign").slept_after_us == NEVER
    assert 8000 <= last_of(waits(4 * LONG), policy="foreign").slept_after_us < 8100
