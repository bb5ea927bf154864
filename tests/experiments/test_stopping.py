"""The stopping rule of `compare` and `tune`, on simulated machines."""

import math
import random
from typing import NamedTuple

import pytest
from scipy import stats

from unspin.experiments.compare.rounds import ARMS, Rounds
from unspin.experiments.stopping import LOOKS, STUDENT_T, Pairing
from unspin.experiments.trial.settings import Settings
from unspin.experiments.tune.search import Measurement, Search
from unspin.experiments.tune.space import Dimension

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


class FakeTuning(FakeExecutor):
    """The challenger always gets its turn, since it wins the screening by luck."""

    def measure(self, settings, stage, to_beat):
        is_challenger = settings != Settings()
        if stage == "screen":
            return Measurement(-1.0 if is_challenger else 0.0)
        return Measurement(*super().measure("unspin" if is_challenger else "stock"))

    def seconds_left(self):
        return math.inf


def confirmations(speedup, machine, seeds=SEEDS):
    for seed in seeds:
        search = Search(FakeTuning(speedup, machine, seed), Settings())
        search.run(Settings("unspin"), [Dimension("nothing else", lambda _: [])])
        yield search.confirmation.pairing


@pytest.mark.parametrize("machine", MACHINES)
def test_false_claims_of_tune_stay_under_five_percent(machine):
    assert part(each.answer == "faster" for each in confirmations(1, machine)) <= 0.05


def test_tune_confirms_a_large_gain_in_two_pairs_and_a_small_one_in_more():
    assert {(each.answer, len(each.differences)) for each in confirmations(3, "ordinary", range(100))} == {
        ("faster", 2)
    }
    assert part(each.answer == "faster" for each in confirmations(1.06, "quiet", range(100))) >= 0.9
    assert part(each.answer == "faster" for each in confirmations(1.2, "ordinary", range(100))) >= 0.9


def test_confirmation_goes_on_only_for_a_gain_that_more_pairs_could_show():
    scatter = [-0.2, -0.1, 0, 0.1, 0.2]
    assert not Pairing([0.03 + each for each in scatter]).may_yet_show_gain
    assert Pairing([0.15 + each for each in scatter]).may_yet_show_gain
    assert Pairing([0.03 + each / 10 for each in scatter]).may_yet_show_gain


@pytest.mark.parametrize("risk", STUDENT_T)
def test_student_quantiles_match_scipy(risk):
    assert STUDENT_T[risk] == pytest.approx(stats.t.ppf(1 - risk / 2, range(1, 15)), rel=5e-4)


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
