"""One cell's samples, and what they settle."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.paired import Ratio, paired_ratio
from benchmarks.runtime.cells import RIVALS, Cell

MOST_OVER_STOCK = 1.05
MOST_OVER_BEST_RIVAL = 1.10


class Result(NamedTuple):
    """A variant that has left the race has fewer rounds than the rest: the first ones."""

    cell: Cell
    wall: dict[str, list[float]]  # by variant, then round; for a pair, until both copies are done
    cpu: dict[str, list[float]]
    digests: dict[str, list[str | None]]  # None for a run that was cut short
    stock_digests: list[str]  # of every whole run on stock of this workload
    stats: dict[str, int]  # of our runtime, over all cells of this workload

    @property
    def rounds(self) -> int:
        return len(self.wall["unspin"])

    @property
    def rivals(self) -> list[str]:
        return [name for name in RIVALS if name in self.wall]

    def ratio_to(self, name: str) -> Ratio:
        return ratio_in_shared_rounds(self.wall["unspin"], self.wall[name])

    def fastest(self, names: Sequence[str]) -> str:
        """The one against which unspin does worst."""
        return max((name for name in names if name in self.wall), key=lambda name: self.ratio_to(name).value)

    def limit_against(self, rival: str) -> float:
        return MOST_OVER_STOCK if rival == "stock" else MOST_OVER_BEST_RIVAL

    def in_doubt(self) -> list[str]:
        """The rivals against which the interval still includes the limit."""
        ratios = {name: self.ratio_to(name) for name in self.rivals}
        return [name for name, ratio in ratios.items() if ratio.low < self.limit_against(name) < ratio.high]

    def contenders(self) -> list[str]:
        """The rivals that may yet be the best."""
        best = self.wall[self.fastest(self.rivals)]
        return [name for name in self.rivals if not _is_clearly_slower(self.wall[name], best)]


def ratio_in_shared_rounds(numerators: Sequence[float], denominators: Sequence[float]) -> Ratio:
    rounds = min(len(numerators), len(denominators))
    return paired_ratio(numerators[:rounds], denominators[:rounds])


def _is_clearly_slower(walls: Sequence[float], best: Sequence[float]) -> bool:
    # A runtime that collapses does so by wildly different amounts, which leaves its interval wide.
    return ratio_in_shared_rounds(walls, best).low > 1 or min(walls) > 1.25 * statistics.median(best)
