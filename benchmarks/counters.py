"""The counters of `--stats`, read while the processes run, so that each cell gets its own."""

import contextlib
import mmap
from collections import Counter
from collections.abc import Mapping

from benchmarks.variants import Variant
from unspin.launch.counters import read_counts, shared_counters
from unspin.plan.environment import STATS

COLUMNS = ("regions", "folded", "by caller", "rescues", "passed through")


class Counters:
    """Of some processes together. Each has its own memory, since sharing a counter would slow them."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack
        self._memories: list[mmap.mmap] = []

    def attach(self, variant: Variant) -> Variant:
        if variant.unspin_flags is None:
            return variant
        address, memory = self._stack.enter_context(shared_counters())
        self._memories.append(memory)
        return variant.with_variables(**{STATS: address})

    def read(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for memory in self._memories:
            total.update({key: value for key, value in read_counts(memory).to_dict().items() if isinstance(value, int)})
        return total


def columns(counts: Mapping[str, int]) -> list[object]:
    regions = counts.get("regions", 0)
    shares = (f"{counts.get(key, 0) / max(regions, 1):.0%}" for key in ("regions_folded", "regions_run_by_caller"))
    return [regions, *shares, counts.get("rescues", 0), counts.get("passed_through", 0)]
