"""Runs pairs until the answer is clear. It knows nothing of processes, so a fake executor can test its statistics."""

import math
import statistics
from collections.abc import Sequence
from typing import Literal, Protocol

from unspin.experiments.intervals import LEAST_GAIN, Interval, student_quantile

Answer = Literal["faster", "slower", "no difference"]

# The pairs at which the evidence is weighed, and the risk of a false claim that each look takes. They add up to less
# than 5%, since real noise is not normal. A look that the time limit forces takes the risk of the next, which is lost.
_RISKS = {2: 0.01, 3: 0.01, 5: 0.002, 8: 0.002, 12: 0.002}
LOOKS = tuple(_RISKS)
# Two pairs say almost nothing of their own scatter, so it is pooled with that of a noisy machine, where single runs
# scatter by 15%. That lets four runs prove a large effect, and only a large one.
_ASSUMED_DEVIATION = 0.15 * math.sqrt(2)
_ASSUMED_FREEDOM = 3
# Figures that agree to the last printed digit are still not exact.
_LEAST_DEVIATION = 0.005
# An interval that lies within this leaves nothing worth finding.
_NEGLIGIBLE = math.log(1.05)


class Executor(Protocol):
    def measure(self, with_unspin: bool) -> float | None:
        """Runs once, and returns the cost: a logarithm, lower is better. None ends the comparison."""

    def has_time_for_a_pair(self) -> bool: ...

    def expect(self, pairs: int) -> None:
        """Hears how many more pairs come before the next look."""

    def resolution(self) -> float:
        """The least difference of costs that means anything."""


class Pairing:
    """`differences`, of stock's cost less unspin's, holds what is known so far, however `run` ends."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self.differences: list[float] = []
        self.ran_out_of_time = False

    def run(self) -> None:
        order = [False, True]
        while (pairs := len(self.differences)) not in LOOKS or not self._is_settled():
            if not self._executor.has_time_for_a_pair():
                self.ran_out_of_time = True
                return
            self._executor.expect(next(look for look in LOOKS[1:] if look > pairs) - pairs)
            costs = {}
            for with_unspin in order:
                if (cost := self._executor.measure(with_unspin)) is None:
                    return
                costs[with_unspin] = cost
            self.differences.append(costs[False] - costs[True])
            # So a machine that is warming up favours neither. Turning after every pair would put one side's first two
            # runs next to each other, where a single burst of load looks like a large effect.
            if len(self.differences) % 2 == 0:
                order.reverse()

    @property
    def interval(self) -> Interval | None:
        """It excludes 0 exactly where a difference is claimed. One pair gives none: its first run found caches cold."""
        if len(self.differences) < LOOKS[0]:
            return None
        mean, margin = statistics.fmean(self.differences), max(_margin(self.differences), self._least_margin())
        return Interval(mean, mean - margin, mean + margin)

    def _least_margin(self) -> float:
        return max(LEAST_GAIN, self._executor.resolution())

    def _is_settled(self) -> bool:
        interval = self.interval
        if interval is None:
            return False
        is_narrow = abs(interval.estimate) + _margin(self.differences) <= max(_NEGLIGIBLE, self._least_margin())
        return is_narrow or answer_of(interval) != "no difference" or len(self.differences) == LOOKS[-1]


def answer_of(interval: Interval | None) -> Answer:
    if interval is None or interval.low <= 0 <= interval.high:
        return "no difference"
    return "faster" if interval.low > 0 else "slower"


def _margin(differences: Sequence[float]) -> float:
    pairs, deviation = len(differences), max(statistics.stdev(differences), _LEAST_DEVIATION)
    coverage = 1 - next(risk for look, risk in _RISKS.items() if look >= pairs)
    freedom = pairs - 1 + _ASSUMED_FREEDOM
    pooled = math.sqrt(((pairs - 1) * deviation**2 + _ASSUMED_FREEDOM * _ASSUMED_DEVIATION**2) / freedom)
    with_assumption = student_quantile(coverage, freedom) * pooled
    # From three pairs on, a quiet machine can speak for itself.
    alone = student_quantile(coverage, pairs - 1) * deviation if pairs > LOOKS[0] else math.inf
    return min(with_assumption, alone) / math.sqrt(pairs)
