"""The OpenMP runtimes that meet, or could meet, in one process."""

from collections.abc import Iterator
from typing import NamedTuple

from unspin.catalog import KMP_RUNTIMES, POOLS
from unspin.record.environment import Environment, Runtime
from unspin.record.model import Process, Record


class Copies(NamedTuple):
    runtimes: tuple[Runtime, ...]
    pids: tuple[int, ...] = ()  # empty for copies that are only installed

    @property
    def clashing(self) -> tuple[Runtime, ...]:
        exclusive = tuple(runtime for runtime in self.runtimes if runtime.pool in KMP_RUNTIMES)
        return exclusive if len(exclusive) > 1 else ()


def openmp_copies(record: Record) -> Iterator[Copies]:
    """Each distinct set of two or more: as loaded where a program ran, and otherwise as installed."""
    if record.run is None:
        if record.environment and len(installed := installed_openmp(record.environment)) > 1:
            yield Copies(installed)
        return
    pids: dict[tuple[Runtime, ...], list[int]] = {}
    for process in record.processes:
        pids.setdefault(_loaded(process, record.environment), []).append(process.pid)
    yield from (Copies(runtimes, tuple(found)) for runtimes, found in pids.items() if len(runtimes) > 1)


def describe(runtime: Runtime, environment: Environment | None) -> str:
    title = POOLS[runtime.pool].title if runtime.pool in POOLS else runtime.pool
    users = environment.users_of(runtime) if environment else []
    names = sorted({link.package.name for link in users if link.package and link.package != runtime.package})
    source = f" from {runtime.package.label}" if runtime.package else " from the system" if runtime.external else ""
    return f"{title}{source}{', needed by ' + ', '.join(names) if names else ''}: {runtime.path}"


def installed_openmp(environment: Environment) -> tuple[Runtime, ...]:
    """The copies that could be loaded together, since a loader takes only one file of each name."""
    distinct: dict[str, Runtime] = {}
    for runtime in sorted(environment.runtimes, key=lambda runtime: runtime.external):
        # PyTorch opens its DLLs by path, so on Windows a second file of the same name does get loaded.
        by_path = runtime.system == "windows" and runtime.pool in KMP_RUNTIMES and not runtime.external
        if runtime.kind == "openmp":
            if by_path and runtime.loader_name in distinct:
                distinct[runtime.path] = runtime
            distinct.setdefault(runtime.loader_name or runtime.path, runtime)
    return tuple(distinct.values())


def _loaded(process: Process, environment: Environment | None) -> tuple[Runtime, ...]:
    owners = {runtime.path: runtime.package for runtime in environment.runtimes} if environment else {}
    pools = {
        library.path or library.name: f"{library.openmp}-openmp" for library in process.libraries if library.openmp
    }
    return tuple(Runtime(path, "openmp", pool, "linux", owners.get(path)) for path, pool in sorted(pools.items()))
