"""Decides whether paired timings show a gain. Costs are logarithms, so that a difference is a ratio."""

import functools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

# The pairs at which the evidence is weighed. Each look spends an equal share of the 5% risk.
LOOKS = (3, 5, 8, 12)
CONFIDENCE = 0.95
# A smaller gain is not worth a change of settings.
LEAST_GAIN = math.log(1.02)


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float

    @property
    def shows_gain(self) -> bool:
        return self.low > 0 and self.estimate >= LEAST_GAIN


def paired_interval(differences: Sequence[float]) -> Interval:
    """Student's interval, widened so that it holds over all of LOOKS together."""
    mean, margin = statistics.fmean(differences), _margin(statistics.stdev(differences), len(differences))
    return Interval(mean, mean - margin, mean + margin)


def may_yet_show_gain(differences: Sequence[float]) -> bool:
    """Whether more pairs are worth their time. Giving up can lose a gain, but never claims a false one."""
    # The bar rises with each pair, up to what the last look will ask for.
    bar = _margin(statistics.stdev(differences), LOOKS[-1]) * len(differences) / LOOKS[-1]
    return statistics.fmean(differences) >= max(LEAST_GAIN, bar)


def _margin(deviation: float, pairs: int) -> float:
    return student_quantile(1 - (1 - CONFIDENCE) / len(LOOKS), pairs - 1) * deviation / math.sqrt(pairs)


@functools.cache
def student_quantile(coverage: float, freedom: int) -> float:
    """The t for which the range from -t to t has this probability. SciPy would start a thread pool."""
    import mpmath

    # t^2 / (t^2 + freedom) has a beta distribution.
    x = mpmath.findroot(lambda x: mpmath.betainc(0.5, freedom / 2, 0, x, regularized=True) - coverage, (0, 1), "bisect")
    return math.sqrt(freedom * x / (1 - x))


def pooled_deviation(samples: Sequence[Sequence[float]]) -> float | None:
    repeated = [costs for costs in samples if len(costs) > 1]
    freedom = sum(len(costs) - 1 for costs in repeated)
    squares = sum(statistics.variance(costs) * (len(costs) - 1) for costs in repeated)
    return math.sqrt(squares / freedom) if freedom else None
