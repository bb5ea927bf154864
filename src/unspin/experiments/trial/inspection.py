"""Finds out, during one run, which pools a command loads and what its teams do."""

import os
import time
from collections.abc import Sequence

import msgspec

from unspin.catalog import pool_for_library
from unspin.experiments.trial import tree
from unspin.experiments.trial.child import Invocation


class Findings(msgspec.Struct):
    """None means that it could not be seen."""

    pools: list[str] = []
    libraries: list[str] = []  # the names of the files that brought those
    regions: int | None = None
    largest_team: int | None = None
    shrunk_regions: int | None = None  # their team was smaller than requested
    shrink_example: tuple[int, int] | None = None  # requested, and got
    blind_because: str = ""


class Inspection:
    """Looks at nothing, and so costs a timed run nothing."""

    def adapt(self, invocation: Invocation) -> Invocation:
        return invocation

    def sample(self, keepers: Sequence[int]) -> None:
        pass

    def findings(self) -> Findings:
        return Findings()


class LibrarySampling(Inspection):
    """Needs no native library, and may miss a program that ends within moments."""

    def __init__(self) -> None:
        self._paths: set[str] = set()
        self._started = self._next_sample = time.monotonic()

    def sample(self, keepers: Sequence[int]) -> None:
        if (now := time.monotonic()) >= self._next_sample:
            self._next_sample = now + min((now - self._started) / 10, 2)
            self._paths.update(*map(tree.libraries_below, keepers))

    def findings(self) -> Findings:
        found = {os.path.basename(path): pool.name for path in self._paths if (pool := pool_for_library(path))}
        return Findings(sorted(set(found.values())), sorted(found))
