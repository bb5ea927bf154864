"""What a run costs."""

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from unspin.errors import UnspinError
from unspin.experiments.trial.job import Job
from unspin.experiments.trial.run import Outcome

Goal = Literal["time", "cpu"]

# A run has clearly lost at this multiple of the leader's time. A printed figure follows the time only loosely.
_LOST_FACTOR = 1.6
_LOST_FACTOR_FOR_METRIC = 3.0
_LOST_ALLOWANCE_SECONDS = 0.5
# The CPU time of a running process is known only to this, and a reading of zero would be an endless gain.
_CLOCK_TICK_SECONDS = 0.01


@dataclass(frozen=True)
class Objective:
    job: Job
    goal: Goal = "time"
    maximize: bool = False
    index: int = 0  # among the job's metrics

    def __post_init__(self) -> None:
        if self.goal not in ("time", "cpu"):
            raise UnspinError(f"--objective is time or cpu, not {self.goal}")
        if self.maximize and not self.job.metrics:
            raise UnspinError("--maximize needs --metric REGEX, the figure to maximize")
        if self.job.metrics and self.goal == "cpu":
            raise UnspinError("--metric and --objective each say what to measure: give one of them")

    @property
    def title(self) -> str:
        if self.job.metrics:
            return _name_of(self.job.metrics[self.index], self.index) if self.job.metrics[1:] else "metric"
        return ("CPU seconds" if self.goal == "cpu" else "seconds") + (" per line" if self.job.duration else "")

    def cost(self, outcome: Outcome) -> float:
        return math.log(self._figure(outcome)) * (-1 if self.maximize else 1)

    def figure_of(self, cost: float) -> float:
        return math.exp(-cost if self.maximize else cost)

    def _figure(self, outcome: Outcome) -> float:
        if self.job.metrics:
            pattern, figures = self.job.metrics[self.index], outcome.metrics[self.index]
            if len(figures) < self.job.copies:
                raise UnspinError(f"--metric {pattern!r} found no number, such as 1234.5, in the output")
            # Copies add up their throughput, and share their latency.
            figure = sum(figures) if self.maximize else statistics.fmean(figures)
            if not 0 < figure < math.inf:
                raise UnspinError(f"--metric read {figure:g}; it has to be above 0, so print it with more digits")
            return figure
        is_sampled = self.job.ready or outcome.was_cut_off
        cpu_seconds = max(outcome.cpu_seconds, _CLOCK_TICK_SECONDS if is_sampled else 0)
        figure = cpu_seconds if self.goal == "cpu" else outcome.seconds
        if self.job.duration:
            # Every run takes as long, so what differs is how far it got.
            if not outcome.seconds_per_line:
                raise UnspinError(
                    "the command printed no line within --duration, so nothing shows how far it got; "
                    "give a longer --duration, or --until"
                )
            figure = figure / outcome.lines if self.goal == "cpu" else outcome.seconds_per_line
        return max(figure, 1e-9)

    def lost_after(self, cost: float, seconds: float) -> float:
        """How long a run may take before it cannot beat one of this cost and length."""
        if self.job.duration or not math.isfinite(cost):
            return math.inf
        if self.job.metrics:
            return _LOST_FACTOR_FOR_METRIC * seconds + _LOST_ALLOWANCE_SECONDS
        # One thread may take as long as all the leader's threads together, and still use less CPU.
        extra = self.figure_of(cost) if self.goal == "cpu" else 0
        return _LOST_FACTOR * (seconds + extra) + _LOST_ALLOWANCE_SECONDS


def objectives_of(job: Job, goal: Goal, maximize: bool | Sequence[bool]) -> list[Objective]:
    """One for each metric, or the one that `goal` names."""
    count = max(1, len(job.metrics))
    ways = maximize if isinstance(maximize, Sequence) else [maximize, *[False] * (count - 1)]
    if len(ways) != count:
        raise UnspinError("maximize needs one entry for each metric")
    return [Objective(job, goal, way, index) for index, way in enumerate(ways)]


def _name_of(pattern: str, index: int) -> str:
    """The name of its group, or else its plain words."""
    plain = re.sub(r"\\.|\[[^\]]*\]|\(\?\w*:?|\{[\d,]*\}", " ", pattern)
    words = list(re.compile(pattern).groupindex)[-1:] or re.findall(r"\w[\w/%]*", plain)
    return " ".join(words) or f"metric {index + 1}"
