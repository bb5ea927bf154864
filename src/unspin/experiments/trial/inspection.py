"""Finds out, during one run, which pools a command loads and what its teams do."""

import contextlib
import os
import re
import time
from collections.abc import Iterator, Sequence

import msgspec

from unspin.catalog import POOLS, pool_for_library
from unspin.launch.counters import Counts, read_counts, shared_counters
from unspin.observe.command import add_observer
from unspin.observe.shared import SharedMemory
from unspin.observe.tree import WatchedTree
from unspin.plan.environment import STATS
from unspin.record.model import Process, Record, Run
from unspin.system.subreaper import Child, Invocation

_PYTHON_EXTENSION = re.compile(r"\.(cpython-[^/]*|abi3)\.so$")
# An import that comes after a longer pause, in seconds, belongs to the work and not to start-up.
_LONGEST_IMPORT_PAUSE = 2.0
_IDLE_CPU_SECONDS = 0.02


class Findings(msgspec.Struct):
    """None means that it could not be seen."""

    pools: list[str] = []
    libraries: list[str] = []  # the names of the files that brought those
    regions: int | None = None
    largest_team: int | None = None
    shrunk_regions: int | None = None  # their team was smaller than requested
    shrink_example: tuple[int, int] | None = None  # requested, and got
    sizes: dict[str, int] = {}  # by pool: its largest team, or for other kinds the threads that it started
    idle_pools: list[str] = []  # those among them that were seen to do no work
    blind_because: str = ""
    import_seconds: float = 0.0  # until Python's opening stretch of imports loaded its last extension module
    pooled_processes: int = 0  # the most that had a pool's library at one time
    counts: Counts | None = None  # what our runtime did


class Inspection:
    """Looks at nothing, and so costs a timed run nothing."""

    def adapt(self, invocation: Invocation) -> Invocation:
        return invocation

    def sample(self, programs: Sequence[Child]) -> None:
        pass

    def findings(self) -> Findings:
        return Findings()


class LibraryInspection(Inspection):
    """Needs no native library, and may miss a program that ends within moments."""

    def __init__(self) -> None:
        self._paths: set[str] = set()
        self._started = self._next_sample = time.monotonic()
        self._pools: dict[str, str] = {}  # by path
        self._pooled_processes = 0
        self._import_seconds = 0.0

    def sample(self, programs: Sequence[Child]) -> None:
        if (now := time.monotonic()) < self._next_sample:
            return
        elapsed = now - self._started
        self._next_sample = now + min(elapsed / 10, 2)
        processes = [paths for program in programs for paths in program.tree.libraries()]
        for path in set[str]().union(*processes) - self._paths:
            self._paths.add(path)
            self._pools.update({path: pool.name} if (pool := pool_for_library(path)) else {})
            is_starting = elapsed - self._import_seconds < max(_LONGEST_IMPORT_PAUSE, self._import_seconds)
            if is_starting and _PYTHON_EXTENSION.search(path):
                self._import_seconds = elapsed
        self._pooled_processes = max(
            self._pooled_processes, sum(not paths.isdisjoint(self._pools) for paths in processes)
        )

    def findings(self) -> Findings:
        pools, libraries = sorted(set(self._pools.values())), sorted(set(map(os.path.basename, self._pools)))
        return Findings(pools, libraries, import_seconds=self._import_seconds, pooled_processes=self._pooled_processes)


class CounterInspection(LibraryInspection):
    """Counts the regions that our runtime ran."""

    def __init__(self) -> None:
        super().__init__()
        self._resources = contextlib.ExitStack()
        self._address, self._counters = self._resources.enter_context(shared_counters())

    def adapt(self, invocation: Invocation) -> Invocation:
        return invocation._replace(environ={**invocation.environ, STATS: self._address})

    def findings(self) -> Findings:
        counts = read_counts(self._counters)
        reasons = counts.pass_through_reasons
        why = f"it left every region to the program's own runtime ({', '.join(reasons)})" if reasons else ""
        return msgspec.structs.replace(super().findings(), regions=counts.regions, blind_because=why, counts=counts)

    def close(self) -> None:
        self._resources.close()


class ObserverInspection(LibraryInspection):
    """Sees requested and actual team sizes, on the program's own runtimes."""

    def __init__(self) -> None:
        super().__init__()
        self._resources = contextlib.ExitStack()
        self._additions: dict[str, str] | None = None
        self._memory: SharedMemory | None = None
        self._obstacle: str | None = None
        self._tree: WatchedTree | None = None
        self._origin_ns = time.monotonic_ns()
        self._due = 0.0

    def adapt(self, invocation: Invocation) -> Invocation:
        if self._additions is None:  # all copies report to the same memory
            environ = dict(invocation.environ)
            self._memory, self._obstacle = add_observer(
                invocation.program, invocation.command, environ, self._resources
            )
            self._additions = dict(environ.items() - invocation.environ.items())
        return invocation._replace(environ={**invocation.environ, **self._additions})

    def sample(self, programs: Sequence[Child]) -> None:
        super().sample(programs)
        if self._memory and programs:
            self._tree = tree = self._tree or WatchedTree(programs[0].subreaper_pid, self._memory, self._origin_ns)
            if tree.now() >= self._due or tree.is_running_out_of_slots():
                tree.sample()
                self._due = tree.now() + tree.pause

    def findings(self) -> Findings:
        findings = super().findings()
        if self._tree is None:
            findings.blind_because = self._obstacle or ""
            return findings
        self._tree.sample()
        processes = self._tree.complete(Record(kind="command"), Run()).processes
        libraries = [library for process in processes for library in process.libraries if library.pool in POOLS]
        findings.pools = sorted({*findings.pools, *(library.pool for library in libraries)})
        findings.libraries = sorted({*findings.libraries, *(library.name for library in libraries)})
        if self._obstacle or not any(process.observed for process in processes):
            findings.blind_because = self._obstacle or "the observer did not report from inside the command"
            return findings
        sites = [site for process in processes for site in process.sites]
        findings.regions = sum(site.calls for site in sites)
        findings.largest_team = max((site.team_max for site in sites), default=None)
        findings.shrunk_regions = sum(site.short_calls for site in sites)
        shrunk = ((site.short_requested, site.short_team) for site in sites if site.short_calls)
        findings.shrink_example = next(shrunk, None)
        pools = [each for process in processes for each in _sizes(process)]
        findings.sizes = {name: size for name, size, _ in sorted(pools)}
        findings.idle_pools = sorted(findings.sizes.keys() - {name for name, _, has_worked in pools if has_worked})
        return findings

    def close(self) -> None:
        self._resources.close()


def _sizes(process: Process) -> Iterator[tuple[str, int, bool]]:
    """Each pool that a variable sizes, with its real size and whether it did any work."""
    uses = {use.library: use for use in process.pools}
    for library in process.libraries:
        pool, use = POOLS.get(library.pool), uses.get(library.name)
        if teams := [site.team_max for site in process.sites if site.runtime == library.name]:
            yield library.pool, max(teams), True
        elif pool and pool.count_variables and pool.kind != "openmp" and not pool.shares_openmp_pool and use:
            has_worked = use.cpu_seconds - (use.spin_seconds or 0) > _IDLE_CPU_SECONDS or use.caller_spin_seconds > 0
            yield pool.name, use.peak_threads + (pool.kind == "blas"), has_worked  # a BLAS's caller works too
