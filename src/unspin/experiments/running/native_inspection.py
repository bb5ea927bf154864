"""Inspections that ask our native libraries, and say why not where those cannot be used."""

import contextlib

from unspin.experiments.running.child import Invocation
from unspin.experiments.running.inspection import Findings, Inspection, LibrarySampling
from unspin.launch.stats import _decode, _shared_counters
from unspin.plan.environment import STATS


class RuntimeCounting(Inspection):
    """Counts the regions that our runtime ran."""

    def __init__(self) -> None:
        self._resources = contextlib.ExitStack()
        self._address, self._counters = self._resources.enter_context(_shared_counters())

    def adapt(self, invocation: Invocation) -> Invocation:
        return invocation._replace(environ={**invocation.environ, STATS: self._address})

    def findings(self) -> Findings:
        stats = _decode(self._counters[:])
        regions, reasons = stats["regions"], stats["pass_through_reasons"]
        assert isinstance(regions, int) and isinstance(reasons, dict)
        why = f"it left every region to the program's own runtime ({', '.join(reasons)})" if reasons else ""
        return Findings(regions=regions, blind_because=why)

    def close(self) -> None:
        self._resources.close()


class Observing(LibrarySampling):
    def close(self) -> None:
        pass
