"""The table of waiting in docs/runtime.md, on a made-up clock, so that no test depends on this machine's speed."""

from pathlib import Path
from typing import NamedTuple

import pytest

from tests.runtime.harness import PROGRAMS
from tests.support.commands import run
from tests.support.compiling import build

NATIVE = Path(__file__).parents[2] / "native"
OWN_CPU, SHARED_CPU = 300, 10_000  # nanoseconds that a yield takes
SHORT, LONG = 100, 5000  # microseconds that a wait lasts
NEVER = -1


class Wait(NamedTuple):
    yields: int
    slept_after_us: int


@pytest.fixture(scope="module")
def last_of(tmp_path_factory):
    flags = ("-D_GNU_SOURCE", f"-I{NATIVE}", NATIVE / "wait/waiting.c")
    program = build(PROGRAMS / "scripted_waits.c", tmp_path_factory.mktemp("waits") / "waits", *flags, openmp=False)

    def last_of(*waits, policy="adaptive"):
        # The first shows the runtime how long a yield takes when nobody else wants the CPU.
        script = [f"{length}:{cpu}" for length, cpu in [(10, OWN_CPU), *waits]]
        return Wait(*map(int, run(program, policy, *script).stdout.splitlines()[-1].split()))

    return last_of


def test_a_short_wait_on_a_free_cpu_never_sleeps(last_of):
    assert last_of((SHORT, OWN_CPU)) == (5, NEVER)


@pytest.mark.parametrize("policy", ["adaptive", "outnumbers"])
def test_a_long_wait_sleeps_within_a_millisecond(last_of, policy):
    assert 700 < last_of((LONG, OWN_CPU), policy=policy).slept_after_us < 1000


def test_a_shared_cpu_is_offered_at_once(last_of):
    assert last_of((3, OWN_CPU)).yields == 0
    assert last_of((30, SHARED_CPU), (3, SHARED_CPU)).yields == 1


def test_spinning_resumes_when_the_cpu_is_free_again(last_of):
    assert last_of((30, SHARED_CPU), (3, OWN_CPU), (3, OWN_CPU)).yields == 0


def test_handing_the_cpu_over_in_vain_ends_in_sleep(last_of):
    wait = last_of((500, SHARED_CPU))
    assert wait.yields == 8
    assert wait.slept_after_us != NEVER


@pytest.mark.parametrize("policy", ["outnumbers", "spin=1000000"])
def test_a_large_team_or_a_users_spin_time_goes_on_handing_over(last_of, policy):
    wait = last_of((500, SHARED_CPU), policy=policy)
    assert wait.yields > 40
    assert wait.slept_after_us == NEVER


def test_four_long_waits_stop_the_spinning_until_a_short_one(last_of):
    long, short = (LONG, OWN_CPU), (SHORT, OWN_CPU)
    assert last_of(*[long] * 3, short).slept_after_us == NEVER
    assert last_of(*[long] * 4, short).slept_after_us == 12
    assert last_of(*[long] * 4, short, short).slept_after_us == NEVER


def test_a_team_beyond_its_quota_spins_briefly(last_of):
    assert last_of((SHORT, OWN_CPU), policy="quota").slept_after_us == 12


def test_rival_teams_sleep_at_once_after_a_long_wait(last_of):
    waits = (500, OWN_CPU), (SHORT, OWN_CPU)
    assert last_of(*waits).slept_after_us == NEVER
    assert last_of(*waits, policy="rivals") == (0, 0)


@pytest.mark.parametrize("spin_us", [0, 50, 3000])
def test_a_users_spin_time_is_kept(last_of, spin_us):
    assert last_of((LONG, OWN_CPU), policy=f"spin={spin_us * 1000}").slept_after_us == spin_us


def test_a_patient_wait_spins_for_longer_on_a_free_cpu_only(last_of):
    assert last_of((LONG, OWN_CPU), policy="patient").slept_after_us == NEVER
    assert 8000 <= last_of((4 * LONG, OWN_CPU), policy="patient").slept_after_us < 8100
    assert last_of((LONG, SHARED_CPU), policy="patient").slept_after_us < 100


def test_one_freak_yield_does_not_make_a_free_cpu_look_shared_for_ever(last_of):
    # A slow machine's yield is within the margin of three system calls, and not within that of the freak.
    usual = (SHORT, 1500)
    assert last_of((10, 0), usual, usual).slept_after_us == NEVER
    assert last_of((10, 0), usual, (3, 1500)).yields == 0


def test_beside_strangers_a_thread_spins_briefly_and_sleeps_after_one_handover(last_of):
    assert last_of((30, SHARED_CPU), (8, SHARED_CPU), policy="apart") == (0, NEVER)
    assert last_of((30, SHARED_CPU), (500, SHARED_CPU), policy="apart") == (1, 20)
    assert last_of((500, SHARED_CPU), policy="apart").yields == 8
