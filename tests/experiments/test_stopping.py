"""The stopping rule of `compare`, on simulated machines."""

import math
import random
from typing import NamedTuple

import pytest

from unspin.experiments.compare.stopping import ARMS, LOOKS, Rounds

SEEDS = range(1000)


class Machine(NamedTuple):
    scatter: float  # of single runs
    wander: float = 0  # the step of a speed that drifts at random
    trend: float = 0  # per run
    stalls: float = 0  # the chance that a run is delayed, by any factor
    bursts: float = 0  # the chance that a neighbour starts or stops, which makes runs take 2.5 times as long


MACHINES = {
    "quiet": Machine(0.005),
    "ordinary": Machine(0.05),
    "noisy": Machine(0.2),
    "wandering": Machine(0.02, wander=0.08),
    "warming up": Machine(0.02, trend=-0.05),
    "heavy-tailed": Machine(0.03, stalls=0.15),
    "shared": Machine(0.05, bursts=0.3),
    "all at once": Machine(0.1, 0.05, 0.02, 0.1),
}


class FakeExecutor:
    def __init__(self, speedup, machine, seed, most_pairs=math.inf, cold=0.0, resolution=0.0):
        self._gain, self._machine, self._random = math.log(speedup), MACHINES[machine], random.Random(seed)
        self._most_pairs, self._cold, self._resolution = most_pairs, cold, resolution
        self._level = 0.0
        self._is_crowded = False
        self.runs = []

    def measure(self, arm):
        noise, wander, trend, stalls, bursts = self._machine
        self._is_crowded ^= self._random.random() < bursts
        self._level += self._random.gauss(trend, wander)
        stall = math.log(self._random.paretovariate(1.5)) if self._random.random() < stalls else 0
        stall += math.log(2.5) * self._is_crowded
        cold = 0 if self.runs else self._cold
        self.runs.append(arm)
        return [self._level + self._random.gauss(0, noise) + stall + cold - self._gain * (arm == "unspin")]

    def has_time_for_a_round(self):
        return self.runs.count("unspin") < self._most_pairs

    def expect(self, runs):
        assert runs > 0

    def resolution(self):
        return self._resolution


def simulate(*arguments, seeds=SEEDS, **options):
    for seed in seeds:
        rounds = Rounds(FakeExecutor(*arguments, seed, **options))
        rounds.run()
        yield rounds.pairing("stock", "unspin")


def part(conditions):
    conditions = list(conditions)
    return sum(conditions) / len(conditions)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("most_pairs", [4, math.inf])
def test_false_claims_stay_under_five_percent_over_all_looks(machine, most_pairs):
    pairings = simulate(1, machine, most_pairs=most_pairs)
    assert part(each.answer != "no difference" for each in pairings) <= 0.05


def test_a_cold_first_run_is_not_taken_for_a_gain():
    pairings = simulate(1, "ordinary", cold=math.log(5), seeds=range(300))
    assert part(each.answer != "no difference" for each in pairings) <= 0.02


@pytest.mark.parametrize(("speedup", "answer"), [(3, "faster"), (1 / 3, "slower")])
def test_two_pairs_show_a_large_effect(speedup, answer):
    pairings = simulate(speedup, "ordinary", seeds=range(300))
    assert all(each.answer == answer and len(each.differences) == 2 for each in pairings)


@pytest.mark.parametrize(("speedup", "machine"), [(1.06, "quiet"), (1.2, "ordinary"), (3, "all at once")])
def test_a_smaller_effect_is_found_and_its_interval_holds(speedup, machine):
    intervals = [each.interval for each in simulate(speedup, machine, seeds=range(300))]
    assert part(each.low > 0 for each in intervals) >= 0.9
    assert part(each.low <= math.log(speedup) <= each.high for each in intervals) >= 0.93


def test_a_quiet_machine_soon_shows_that_there_is_no_difference():
    assert part(len(each.differences) <= 5 for each in simulate(1, "quiet", seeds=range(100))) >= 0.95


def test_a_difference_below_the_resolution_is_no_claim():
    pairings = simulate(0.8, "quiet", resolution=math.log(2), seeds=range(20))
    assert {each.answer for each in pairings} == {"no difference"}


def test_the_arms_take_turns_to_go_first_and_the_rounds_are_bounded():
    Rounds(executor := FakeExecutor(1, "noisy", 0)).run()
    assert executor.runs == [*ARMS * 2, *ARMS[::-1] * 2] * (LOOKS[-1] // 4)


def test_one_pair_claims_nothing():
    [pairing] = simulate(100, "quiet", most_pairs=1, seeds=[0])
    assert (pairing.answer, pairing.is_clear()) == ("no difference", False)


def test_the_pairs_that_are_said_to_settle_an_unclear_gain_mostly_do():
    short = dict(enumerate(simulate(1.33, "ordinary", most_pairs=2, seeds=range(100))))
    needs = {seed: each.pairs_to_settle() for seed, each in short.items() if not each.is_clear()}
    longer = (next(simulate(1.33, "ordinary", most_pairs=pairs, seeds=[seed])) for seed, pairs in needs.items())
    assert len(needs) > 50
    assert part(each.answer == "faster" for each in longer) >= 0.6
