"""What a comparison measured, in the units that its report uses."""

import math
import statistics
from dataclasses import dataclass
from typing import Any, Self

from unspin.experiments.compare.rounds import Arm
from unspin.experiments.results.model import Judgement
from unspin.experiments.stopping import Answer, Pairing


def mean_of(values: list[float]) -> float | None:
    """Geometric, so that the ratio of two is the speed-up."""
    return math.exp(statistics.fmean(math.log(max(value, 1e-9)) for value in values)) if values else None


@dataclass
class Runs:
    """The runs of one arm, round by round."""

    wall_times: list[float]
    cpu_times: list[float]
    figures: list[float]  # the first objective

    @property
    def wall_seconds(self) -> float | None:
        return mean_of(self.wall_times)

    @property
    def cpu_seconds(self) -> float | None:
        return mean_of(self.cpu_times)

    @property
    def figure(self) -> float | None:
        return mean_of(self.figures)

    def to_dict(self) -> dict[str, Any]:
        means = {"wall_seconds": self.wall_seconds, "cpu_seconds": self.cpu_seconds, "figure": self.figure}
        return means | {"wall_times": self.wall_times, "cpu_times": self.cpu_times, "figures": self.figures}


@dataclass
class OneThread(Runs):
    env: dict[str, str]
    judgement: Judgement | None  # against the reference; None where no run ended
    stopped_after: float | None = None  # seconds, where it had clearly lost

    @property
    def is_usable(self) -> bool:
        return bool(self.judgement and not self.judgement.is_wrong and not self.stopped_after)


@dataclass
class Gain:
    """Of one arm over another: above 1 where it is better."""

    answer: Answer
    speedup: float | None
    interval: tuple[float, float] | None
    pairs: int
    is_unclear: bool
    pairs_to_settle: int | None = None
    scatter: float | None = None  # of single runs, as a part of their mean

    @classmethod
    def of(cls, pairing: Pairing) -> Self:
        differences, interval, is_unclear = pairing.differences, pairing.interval, not pairing.is_clear()
        return cls(
            pairing.answer,
            math.exp(statistics.fmean(differences)) if differences else None,
            (math.exp(interval.low), math.exp(interval.high)) if interval else None,
            len(differences),
            is_unclear,
            pairing.pairs_to_settle() if is_unclear else None,
            pairing.scatter if interval else None,
        )

    def to_dict(self) -> dict[str, Any]:
        interval = self.interval and dict(zip(("low", "high"), self.interval, strict=True))
        return {"answer": self.answer, "unclear": self.is_unclear, "speedup": self.speedup, "interval": interval}


@dataclass
class Measure:
    """One objective."""

    title: str
    maximize: bool
    figures: dict[Arm, float | None]
    over_stock: Gain  # of unspin, as is the next
    over_one_thread: Gain
    one_thread_over_stock: Gain

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.title,
            "maximize": self.maximize,
            **{str(arm): figure for arm, figure in self.figures.items()},
            **self.over_stock.to_dict(),
            "over_one_thread": self.over_one_thread.to_dict(),
        }


@dataclass
class StockFailure:
    """Stock did not finish, and every run under unspin did."""

    is_hang: bool
    problem: str
    last_words: str
    failed_runs: int
    stock_runs: int
    unspin_runs: int
    unspin_output: str  # its last lines

    @property
    def is_certain(self) -> bool:
        return self.failed_runs == self.stock_runs or self.failed_runs > 1

    def to_dict(self) -> dict[str, Any]:
        return {"kind": "hang" if self.is_hang else "crash", **{k: v for k, v in vars(self).items() if k != "is_hang"}}
