"""Runs rounds until the answers are clear. It knows nothing of processes, so a fake executor can test it."""

import math
import statistics
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from unspin.experiments.intervals import LEAST_GAIN, Interval, student_quantile

Answer = Literal["faster", "slower", "no difference"]
Arm = Literal["stock", "unspin", "one_thread"]
# Each rival runs next to unspin.
ARMS: tuple[Arm, ...] = ("stock", "unspin", "one_thread")

# The pairs at which the evidence is weighed, and the risk of a false claim that each look takes. They add up to less
# than 5%, since real noise is not normal. A look that the time limit forces takes the risk of the next, which is lost.
_RISKS = {2: 0.01, 3: 0.01, 5: 0.002, 8: 0.002, 12: 0.002}
LOOKS = tuple(_RISKS)
# Two pairs say almost nothing of their own scatter, so it is pooled with that of a noisy machine, where single runs
# scatter by 15%. That lets two pairs prove a large effect, and only a large one.
_ASSUMED_DEVIATION = 0.15 * math.sqrt(2)
_ASSUMED_FREEDOM = 3
# Figures that agree to the last printed digit are still not exact.
_LEAST_DEVIATION = 0.005
# An interval that lies within the first leaves nothing worth finding. Beyond the second, it could hide what matters.
_NEGLIGIBLE, _WIDE = math.log(1.05), math.log(1.15)


class Executor(Protocol):
    def measure(self, arm: Arm) -> Sequence[float] | None:
        """Runs once, and returns a cost for each objective: a logarithm, lower is better. None retires the arm."""

    def has_time_for_a_round(self) -> bool: ...

    def expect(self, runs: int) -> None:
        """Hears how many more runs come before the next look."""

    def resolution(self) -> float:
        """The least difference of costs that means anything."""


class Pairing(NamedTuple):
    """Two arms, by one objective."""

    differences: list[float]  # of the first one's cost less the second's, round by round
    least_margin: float = LEAST_GAIN

    @property
    def interval(self) -> Interval | None:
        """It excludes 0 exactly where a difference is claimed. One pair gives none: its first run found caches cold."""
        if len(self.differences) < LOOKS[0]:
            return None
        mean, margin = statistics.fmean(self.differences), max(self._margin(), self.least_margin)
        return Interval(mean, mean - margin, mean + margin)

    @property
    def answer(self) -> Answer:
        if (interval := self.interval) is None or interval.low <= 0 <= interval.high:
            return "no difference"
        return "faster" if interval.low > 0 else "slower"

    def is_clear(self, within: float = _WIDE) -> bool:
        """Whether it shows a difference, or rules out one of this size."""
        if (interval := self.interval) is None:
            return False
        is_narrow = abs(interval.estimate) + self._margin() <= max(within, self.least_margin)
        return is_narrow or self.answer != "no difference"

    def pairs_to_settle(self) -> int | None:
        """How many would make it clear, if the estimate and the scatter held. None if more than are ever run."""
        if len(self.differences) < LOOKS[0]:
            return LOOKS[1]
        size = abs(statistics.fmean(self.differences))
        needed = max(size * (size > self.least_margin), max(_WIDE, self.least_margin) - size)
        return next((look for look in LOOKS if look > len(self.differences) and self._margin(look) < needed), None)

    @property
    def scatter(self) -> float:
        """Of single runs."""
        return statistics.stdev(self.differences) / math.sqrt(2)

    def _margin(self, pairs: int = 0) -> float:
        pairs, deviation = pairs or len(self.differences), max(statistics.stdev(self.differences), _LEAST_DEVIATION)
        coverage = 1 - next(risk for look, risk in _RISKS.items() if look >= pairs)
        freedom = pairs - 1 + _ASSUMED_FREEDOM
        pooled = math.sqrt(((pairs - 1) * deviation**2 + _ASSUMED_FREEDOM * _ASSUMED_DEVIATION**2) / freedom)
        with_assumption = student_quantile(coverage, freedom) * pooled
        # From three pairs on, a quiet machine can speak for itself.
        alone = student_quantile(coverage, pairs - 1) * deviation if pairs > LOOKS[0] else math.inf
        return min(with_assumption, alone) / math.sqrt(pairs)


class Rounds:
    """`costs` holds what is known so far, however `run` ends. A rival stops running once its answer is settled."""

    def __init__(self, executor: Executor, arms: Sequence[Arm] = ARMS) -> None:
        self._executor = executor
        self._arms = list(arms)
        self.costs: dict[Arm, list[Sequence[float]]] = {arm: [] for arm in ARMS}
        self.ran_out_of_time = False

    def run(self) -> None:
        for done in range(LOOKS[-1]):
            if done in LOOKS:
                self._arms = [arm for arm in self._arms if arm == "unspin" or not self._is_settled(arm)]
            if self._arms == ["unspin"]:
                return
            if not self._executor.has_time_for_a_round():
                self.ran_out_of_time = True
                return
            self._executor.expect((next(look for look in LOOKS[1:] if look > done) - done) * len(self._arms))
            # So a machine that is warming up favours none. Turning after every round would put one arm's first two
            # runs next to each other, where a single burst of load looks like a large effect.
            for arm in self._arms[:: -1 if done // 2 % 2 else 1]:
                if (costs := self._executor.measure(arm)) is not None:
                    self.costs[arm].append(costs)
                elif arm == "one_thread":
                    self._arms.remove(arm)
                else:
                    return

    def pairing(self, first: Arm, second: Arm, objective: int = 0) -> Pairing:
        pairs = zip(self.costs[first], self.costs[second], strict=False)
        differences = [one[objective] - other[objective] for one, other in pairs]
        return Pairing(differences, max(LEAST_GAIN, self._executor.resolution() if differences else 0))

    def _is_settled(self, rival: Arm) -> bool:
        within = _NEGLIGIBLE if rival == "stock" else _WIDE
        objectives = range(len(self.costs["unspin"][0]))
        return all(self.pairing(rival, "unspin", objective).is_clear(within) for objective in objectives)
