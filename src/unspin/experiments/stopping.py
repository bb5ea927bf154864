"""When pairs of runs show a difference, for `compare` and `tune`. Costs are logarithms, so a difference is a ratio."""

import math
import statistics
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeVar

Answer = Literal["faster", "slower", "no difference"]
_Side = TypeVar("_Side")

CONFIDENCE = 0.95
# A smaller gain is not worth a change of settings.
LEAST_GAIN = math.log(1.02)
# The pairs at which the evidence is weighed, and the risk of a false claim that each look takes. They add up to less
# than 5%, since real noise is not normal. A look that the time limit forces takes the risk of the next, which is lost.
_RISKS = {2: 0.01, 3: 0.01, 5: 0.002, 8: 0.002, 12: 0.002}
LOOKS = tuple(_RISKS)
USUAL_PAIRS = LOOKS[1]
# Student's t that is passed, either way, with each risk: for 1, 2, 3... degrees of freedom.
STUDENT_T = {
    0.01: (63.66, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355, 3.25, 3.169, 3.106, 3.055, 3.012, 2.977),
    0.002: (318.3, 22.33, 10.21, 7.173, 5.893, 5.208, 4.785, 4.501, 4.297, 4.144, 4.025, 3.93, 3.852, 3.787),
}
# Two pairs say almost nothing of their own scatter, so it is pooled with that of a noisy machine, where single runs
# scatter by 15%. That lets two pairs prove a large effect, and only a large one.
_ASSUMED_DEVIATION = 0.15 * math.sqrt(2)
_ASSUMED_FREEDOM = 3
# Figures that agree to the last printed digit are still not exact.
_LEAST_DEVIATION = 0.005
# An interval that lies within the first leaves nothing worth finding. Beyond the second, it could hide what matters.
NEGLIGIBLE, WIDE = math.log(1.05), math.log(1.15)


def in_turn(sides: Sequence[_Side], pairs_done: int) -> Sequence[_Side]:
    """The order of the next runs, so that a machine that is warming up favours no side.

    Turning after every pair would put one side's first two runs next to each other, where a single burst of load looks
    like a large effect.
    """
    return sides[:: -1 if pairs_done // 2 % 2 else 1]


def pairs_to_expect(pairs_done: int) -> int:
    """How many more are likely before the evidence is weighed and found enough."""
    return next(look for look in LOOKS if look > pairs_done and look >= USUAL_PAIRS) - pairs_done


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


class Pairing(NamedTuple):
    """Two ways to run a command, by one objective. "faster" and "slower" are said of the second."""

    differences: list[float]  # of the first one's cost less the second's, pair by pair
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

    def is_clear(self, within: float = WIDE) -> bool:
        """Whether it shows a difference, or rules out one of this size."""
        if (interval := self.interval) is None:
            return False
        is_narrow = abs(interval.estimate) + self._margin() <= max(within, self.least_margin)
        return is_narrow or self.answer != "no difference"

    @property
    def may_yet_show_gain(self) -> bool:
        """For a caller that wants only gains. Giving up can lose one, but never claims a false one."""
        # The bar rises with each pair, up to what the last look will ask for.
        bar = self._margin(LOOKS[-1]) * len(self.differences) / LOOKS[-1]
        return statistics.fmean(self.differences) >= max(self.least_margin, bar)

    def pairs_to_settle(self) -> int | None:
        """How many would make it clear, if the estimate and the scatter held. None if more than are ever run."""
        if len(self.differences) < LOOKS[0]:
            return USUAL_PAIRS
        size = abs(statistics.fmean(self.differences))
        needed = max(size * (size > self.least_margin), max(WIDE, self.least_margin) - size)
        return next((look for look in LOOKS if look > len(self.differences) and self._margin(look) < needed), None)

    @property
    def scatter(self) -> float:
        """Of single runs."""
        return self._deviation / math.sqrt(2)

    @property
    def _deviation(self) -> float:
        pairs = len(self.differences)
        return math.dist(self.differences, [statistics.fmean(self.differences)] * pairs) / math.sqrt(pairs - 1)

    def _margin(self, pairs: int = 0) -> float:
        pairs, deviation = pairs or len(self.differences), max(self._deviation, _LEAST_DEVIATION)
        quantiles = STUDENT_T[next(risk for look, risk in _RISKS.items() if look >= pairs)]
        freedom = pairs - 1 + _ASSUMED_FREEDOM
        pooled = math.sqrt(((pairs - 1) * deviation**2 + _ASSUMED_FREEDOM * _ASSUMED_DEVIATION**2) / freedom)
        with_assumption = quantiles[freedom - 1] * pooled
        # From three pairs on, a quiet machine can speak for itself.
        alone = quantiles[pairs - 2] * deviation if pairs > LOOKS[0] else math.inf
        return min(with_assumption, alone) / math.sqrt(pairs)
