"""Paired comparisons. Variants take turns within each round, so a ratio within a round cancels the machine's drift."""

import math
import random
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Ratio(NamedTuple):
    """A geometric mean with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        if math.isinf(self.high):
            return f"{self.value:.2f} (one round)"
        return f"{self.value:.2f} ({self.low:.2f}-{self.high:.2f})"


def interleaved(variants: Iterable[T], rounds: int, seed: int = 0) -> Iterator[T]:
    """Every variant once per round, in an order that changes, so that none always follows the same other."""
    order = list(variants)
    shuffler = random.Random(seed)
    for _ in range(rounds):
        shuffler.shuffle(order)
        yield from order


def paired_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> Ratio:
    """Student's interval on the logarithms of the rounds' ratios."""
    logs = [math.log(top / bottom) for top, bottom in zip(numerators, denominators, strict=True)]
    mean = statistics.fmean(logs)
    if len(logs) < 2:
        return Ratio(math.exp(mean), 0, math.inf)
    from scipy.special import stdtrit  # slow to import in an emulated machine

    margin = stdtrit(len(logs) - 1, 0.975) * statistics.stdev(logs) / math.sqrt(len(logs))
    return Ratio(math.exp(mean), math.exp(mean - margin), math.exp(mean + margin))


def pooled_ratio(cells: Iterable[tuple[Sequence[float], Sequence[float]]]) -> Ratio:
    """The geometric mean over cells, each given as for `paired_ratio` and with the same number of rounds."""
    numerators, denominators = (
        [statistics.geometric_mean(one_round) for one_round in zip(*side, strict=True)]
        for side in zip(*cells, strict=True)
    )
    return paired_ratio(numerators, denominators)


def resampled_ratio(figure: Callable[[Sequence[T]], float], tops: Sequence[T], bottoms: Sequence[T]) -> Ratio:
    """For a figure that takes all rounds together, such as a percentile. The interval is a bootstrap over rounds."""

    def ratio(rounds: Sequence[int]) -> float:
        return figure([tops[index] for index in rounds]) / figure([bottoms[index] for index in rounds])

    rounds, chooser = range(len(tops)), random.Random(0)
    if len(rounds) < 2:
        return Ratio(ratio(rounds), 0, math.inf)
    low, *_, high = statistics.quantiles((ratio(chooser.choices(rounds, k=len(rounds))) for _ in range(400)), n=40)
    return Ratio(ratio(rounds), low, high)


def mean_ratio(ratios: Iterable[Ratio]) -> Ratio:
    """The geometric mean of ratios that were measured apart, whose errors add in squares."""
    logs, margins = zip(*((math.log(one.value), math.log(one.high / one.value)) for one in ratios), strict=True)
    mean, margin = statistics.fmean(logs), math.hypot(*margins) / len(logs)
    return Ratio(math.exp(mean), math.exp(mean - margin), math.exp(mean + margin))
