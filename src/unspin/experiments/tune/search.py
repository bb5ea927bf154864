"""The search: screen one dimension at a time, race the few that are close, then confirm the winner on fresh runs.

It knows nothing of processes. An executor measures, so the statistics can be tested with a fake one.
"""

import math
import random
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import msgspec

from unspin.experiments.results.model import Judgement
from unspin.experiments.stopping import LEAST_GAIN, LOOKS, USUAL_PAIRS, Pairing, in_turn, pairs_to_expect
from unspin.experiments.trial.settings import Settings
from unspin.experiments.tune.space import Dimension

_ASSUMED_NOISE = 0.05
_LEAST_NOISE = 0.01
# A candidate leaves the race once it trails by this many standard errors.
_TRAILING = 2.0
# The most that stay in the race, round by round.
_FIELD_SIZES = (3, 2)
_MAX_CONFIRMATIONS = 3
# A smaller gain in one dimension is unlikely to change which choice is best in another.
_LARGE_GAIN = math.log(1.1)


class Measurement(msgspec.Struct):
    cost: float | None = None  # a logarithm, lower is better; None for a run that did not finish
    seconds: float = 0.0  # how long the run took
    judgement: Judgement = msgspec.field(default_factory=Judgement)
    is_rejected: bool = False


class Executor(Protocol):
    def measure(self, settings: Settings, stage: str, to_beat: Measurement | None) -> Measurement:
        """Runs once. It may stop a run that has clearly lost to `to_beat`."""

    def seconds_left(self) -> float: ...

    def expect(self, runs: int) -> None:
        """Hears how many more runs are likely."""


@dataclass
class Standing:
    measurements: list[Measurement] = field(default_factory=list)

    @property
    def costs(self) -> list[float]:
        return [each.cost for each in self.measurements if each.cost is not None]

    @property
    def cost(self) -> float:
        return statistics.median(self.costs) if self.costs else math.inf

    @property
    def seconds(self) -> float:
        return statistics.median(each.seconds for each in self.measurements) if self.measurements else 0.0

    @property
    def is_rejected(self) -> bool:
        return any(each.is_rejected for each in self.measurements)

    @property
    def is_eligible(self) -> bool:
        return bool(self.costs) and not self.is_rejected


class Confirmation(NamedTuple):
    settings: Settings
    pairing: Pairing  # of the incumbent and these settings


class Search:
    """`standings` and `confirmation` hold what is known so far, however `run` ends."""

    def __init__(self, executor: Executor, incumbent: Settings, known: Sequence[Measurement] = ()) -> None:
        self._executor, self.incumbent = executor, incumbent
        self._shuffler = random.Random(0)
        self.standings = {incumbent: Standing(list(known))}
        self.confirmation: Confirmation | None = None
        self.was_cut_short = False

    @property
    def winner(self) -> Settings:
        confirmation = self.confirmation
        return confirmation.settings if confirmation and confirmation.pairing.answer == "faster" else self.incumbent

    def run(self, start: Settings, dimensions: Sequence[Dimension]) -> None:
        self._most_reserve = self._executor.seconds_left() / 2
        if not self.standings[self.incumbent].measurements:
            self._measure(self.incumbent, "screen")
        self._screen(start, dimensions)
        for challenger in self._race()[:_MAX_CONFIRMATIONS]:
            if self.standings[self.incumbent].cost - self.standings[challenger].cost < LEAST_GAIN:
                return
            self._confirm(challenger)
            # Only a wrong result gives the next one a turn: a second try at the timings would double the risk.
            if not self.standings[challenger].is_rejected:
                return

    def _screen(self, start: Settings, dimensions: Sequence[Dimension]) -> None:
        lead = start
        screened_at: dict[str, Settings] = {}
        # The second pass revisits only what was screened before a large gain elsewhere.
        for turn, dimension in enumerate([*dimensions, *dimensions[:3]]):
            if dimension.name in screened_at and not self._is_far_ahead(lead, screened_at[dimension.name]):
                continue
            options = list(dict.fromkeys([lead, *dimension.options(lead)]))
            untried = [option for option in options if option not in self.standings]
            later = sum(len(other.options(lead)) for other in dimensions[turn + 1 :])
            for index, option in enumerate(untried):
                if not self._has_time_for_more():
                    return
                self._executor.expect(len(untried) - index + later + sum(_FIELD_SIZES) + 2 * USUAL_PAIRS)
                self._measure(option, "screen", self._front())
            best = min(options, key=self._eligible_cost)
            if self._eligible_cost(best) + max(LEAST_GAIN, self._noise()) < self._eligible_cost(lead):
                lead = best
            screened_at[dimension.name] = lead

    def _race(self) -> list[Settings]:
        """The challengers, best first."""
        runners = self._ranked([settings for settings in self.standings if settings != self.incumbent])
        reserves = list(runners)
        for round_number, size in enumerate(_FIELD_SIZES):
            runners = [each for each in runners if not self._trails(each, runners[0])][:size]
            if not runners or self._trails(runners[0], self.incumbent):
                break
            costs = [self.standings[each].cost for each in runners]
            if len(runners) == 1 or (round_number and max(costs) - min(costs) < LEAST_GAIN):
                break
            # The incumbent's first runs were made long ago, perhaps on a busier or a quieter machine.
            entrants = runners if self._trails(self.incumbent, runners[0]) else [*runners, self.incumbent]
            order = self._shuffler.sample(entrants, len(entrants))
            for index, settings in enumerate(order):
                if self._has_time_for_more():
                    self._executor.expect(len(order) - index + sum(_FIELD_SIZES[round_number + 1 :]) + 2 * USUAL_PAIRS)
                    self._measure(settings, "screen", None if settings == self.incumbent else self._front())
            runners = self._ranked(runners)
        return list(dict.fromkeys([*runners, *self._ranked(reserves)]))

    def _confirm(self, challenger: Settings) -> None:
        stage = f"confirm {challenger!a}"
        differences: list[float] = []
        for done in range(LOOKS[-1]):
            self._executor.expect(2 * pairs_to_expect(done))
            costs = {each: self._measure(each, stage).cost for each in in_turn([self.incumbent, challenger], done)}
            if self.standings[challenger].is_rejected:
                self.confirmation = None
                return
            if (before := costs[self.incumbent]) is None or (after := costs[challenger]) is None:
                continue
            differences.append(before - after)
            if len(differences) in LOOKS:
                pairing = Pairing(list(differences))
                self.confirmation = Confirmation(challenger, pairing)
                if pairing.answer == "faster" or not pairing.may_yet_show_gain:
                    return

    def _measure(self, settings: Settings, stage: str, to_beat: Measurement | None = None) -> Measurement:
        measurement = self._executor.measure(settings, stage, to_beat)
        self.standings.setdefault(settings, Standing()).measurements.append(measurement)
        return measurement

    def _eligible_cost(self, settings: Settings) -> float:
        standing = self.standings[settings]
        return standing.cost if standing.is_eligible else math.inf

    def _ranked(self, candidates: Sequence[Settings]) -> list[Settings]:
        return sorted((each for each in candidates if self.standings[each].is_eligible), key=self._eligible_cost)

    def _front(self) -> Measurement:
        standing = self.standings[min(self.standings, key=self._eligible_cost)]
        return Measurement(standing.cost, standing.seconds)

    def _noise(self) -> float:
        """The deviation of single runs, pooled over all the settings that were repeated."""
        repeated = [standing.costs for standing in self.standings.values() if len(standing.costs) > 1]
        freedom = sum(len(costs) - 1 for costs in repeated)
        squares = sum(statistics.variance(costs) * (len(costs) - 1) for costs in repeated)
        return max(math.sqrt(squares / freedom), _LEAST_NOISE) if freedom else _ASSUMED_NOISE

    def _trails(self, settings: Settings, other: Settings) -> bool:
        behind, ahead = self.standings[settings], self.standings[other]
        error = self._noise() * math.sqrt(1 / len(behind.costs) + 1 / max(1, len(ahead.costs)))
        return behind.cost - ahead.cost > _TRAILING * error

    def _is_far_ahead(self, settings: Settings, other: Settings) -> bool:
        return self._eligible_cost(settings) + max(_LARGE_GAIN, _TRAILING * self._noise()) < self._eligible_cost(other)

    def _has_time_for_more(self) -> bool:
        """Time is kept back for the confirmation, without which nothing can be recommended."""
        front = self._front().seconds
        reserve = 1.2 * USUAL_PAIRS * (self.standings[self.incumbent].seconds + front) + 2 * front
        self.was_cut_short |= self._executor.seconds_left() < min(reserve, self._most_reserve)
        return not self.was_cut_short
