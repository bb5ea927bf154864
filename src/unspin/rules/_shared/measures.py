"""What several rules ask of a record, and the words they say it in."""

import os
from collections.abc import Iterable, Iterator

import msgspec

from unspin.catalog import POOLS, pool_for_library
from unspin.catalog.openmp import SPIN_VARIABLES
from unspin.record.model import OTHER, UNSPIN, CountRequest, Event, PoolUse, Process, Record, Site, SourceLine
from unspin.rules._shared.rule import SEVERITIES, Finding
from unspin.words import counted, share, shortened

# OpenBLAS spins for a moment after it loads, so a pool that was active for less than this may have done nothing.
BRIEF_SECONDS = 0.4


def record_pools(record: Record) -> set[str]:
    """The pools that a program loaded, or that an environment has."""
    if record.run is None and record.environment:
        names = {package.name for package in record.environment.packages}
        named = {pool.name for pool in POOLS.values() if not names.isdisjoint((pool.module, *pool.packages))}
        return named | {runtime.pool for runtime in record.environment.runtimes}
    return {library.pool for process in record.processes for library in process.libraries} - {""}


def pools_in_use(record: Record) -> Iterator[tuple[Process, PoolUse]]:
    """The numerical libraries' pools, and not the program's own threads."""
    for process in record.processes:
        for use in process.pools:
            if is_pool(use):
                yield process, use


def is_pool(use: PoolUse) -> bool:
    return use.pool in POOLS or use.pool == UNSPIN


def is_unknown_pool(use: PoolUse) -> bool:
    """Threads that start in a library which the catalog lacks. A JVM's are the program's own."""
    return use.pool == OTHER and use.is_library and not use.library.startswith(("libjvm", "libjli", "libunspin"))


def is_runtime(pool: str) -> bool:
    return is_openmp(pool) or (pool in POOLS and POOLS[pool].kind == "blas")


def has_two_pools(pool: str) -> bool:
    return pool in POOLS and POOLS[pool].has_two_pools


def has_brief_threads(pool: str) -> bool:
    return pool in POOLS and POOLS[pool].has_brief_threads


def sizes_its_teams(pool: str) -> bool:
    return pool in POOLS and POOLS[pool].sizes_its_teams


def has_wait_loops(pool: str) -> bool:
    """Whether it waits in loops of its own, which `unspin run` changes and the observer times."""
    cure = POOLS[pool].cure if pool in POOLS else None
    return cure is not None and not cure.needs_hook


def is_openmp(pool: str) -> bool:
    return pool == UNSPIN or (pool in POOLS and POOLS[pool].kind == "openmp")


def sites_of(process: Process, use: PoolUse) -> list[Site]:
    return [site for site in process.sites if use.library and site.runtime == use.library]


def team_size(process: Process, use: PoolUse) -> int:
    """The most threads that the pool put to work at once."""
    if sites := sites_of(process, use):
        return max(site.team_max for site in sites)
    if has_brief_threads(use.pool) and use.created:
        return use.peak_threads + 1
    return use.busy_threads + caller_joins_in(use.pool) if use.busy_threads else 0


def sizing_pool(process: Process, use: PoolUse) -> str:
    """The pool whose settings give this one its count."""
    busiest = max(sites_of(process, use), key=lambda site: site.seconds, default=None)
    owner = pool_for_library(busiest.library) if busiest else None
    return owner.name if owner and owner.sizes_its_teams else use.pool


def caller_joins_in(pool: str) -> bool:
    return pool == UNSPIN or (pool in POOLS and POOLS[pool].caller_joins_in)


def spin_seconds(process: Process, use: PoolUse) -> float:
    """The workers' spinning and their callers'. Spinning inside a region's body passes for work, so this is a floor."""
    callers = use.caller_spin_seconds + sum(site.caller_spin_seconds for site in sites_of(process, use))
    return (use.spin_seconds or 0.0) + callers


def spin_evidence(process: Process, use: PoolUse) -> list[str]:
    """A line on the time in a library's own waits, where that was measured."""
    if not has_wait_loops(use.pool) or use.spin_seconds is None:
        return []
    return [
        f"The workers of {use.library} spent {share(use.spin_seconds, process.cpu_seconds)} of the process's CPU time "
        f"spinning in its waits, and its callers {share(use.caller_spin_seconds, process.cpu_seconds)}."
    ]


def waiting(use: PoolUse | Process) -> str:
    """Its threads' seconds add up to more than the run took, so this is a share."""
    return f"waited for a CPU {share(use.wait_seconds, use.cpu_seconds + use.wait_seconds)} of the time"


def lifetime(process: Process) -> float:
    return max(process.ended - max(process.started, process.measured_from), 1e-3)


def forebears(record: Record, process: Process) -> list[Process]:
    """The processes that this one is a copy of, through forks with no exec; its parent first."""
    found: list[Process] = []
    while process.forked and len(found) < len(record.processes):
        parents = [each for each in record.processes if each.pid == process.parent and each is not process]
        if not parents:
            break
        # A PID that went through exec is listed once for each program.
        process = next((each for each in parents if each.started <= process.started <= each.ended), parents[0])
        found.append(process)
    return found


def final_variables(record: Record, process: Process) -> dict[str, str]:
    variables = dict(process.variables)
    for event in record.events_of(process, "variable"):
        if event.value is None:
            variables.pop(event.name, None)
        else:
            variables[event.name] = event.value
    return variables


def wait_settings(record: Record, process: Process) -> list[str]:
    """The variables with which the user keeps OpenMP's workers spinning. `unspin run` obeys them too."""
    variables = final_variables(record, process)
    librarys_own = {name for each in process.libraries if each.pool in POOLS for name in POOLS[each.pool].sets}
    names = (name for name in SPIN_VARIABLES if name in process.variables or name not in librarys_own)
    return [name for name in names if variables.get(name, "0").strip().lower() not in ("0", "passive")]


def stop_spinning(pool: str) -> str | None:
    """The step with which a user keeps this pool's idle threads from spinning."""
    if (entry := POOLS.get(pool)) is None:
        return None
    calmest = entry.waits[0] if entry.waits else {it.name: it.short_spin for it in entry.variables if it.short_spin}
    steps = [f"export {name}={value}" for name, value in calmest.items()]
    return "\n".join(steps) or (f"# {entry.stop_spinning}" if entry.stop_spinning else None)


def count_variable(pool: str) -> str | None:
    """The variable that sizes this pool and as few others as possible."""
    variables = POOLS["gnu-openmp" if pool == UNSPIN else pool].count_variables
    return variables[0].name if variables else None


def limit_pool(pool: str, threads: int) -> str:
    if name := count_variable(pool):
        return f"export {name}={threads}"
    if pool in POOLS and POOLS[pool].count_options:
        return "\n".join(f"# {option.format(threads)}" for option in POOLS[pool].count_options)
    return f"# Limit {title(pool)} to {counted(threads, 'thread')} through its own interface."


def as_one(findings: Iterable[Finding]) -> Iterator[Finding]:
    """The same fault in many pools or processes is one finding, or two where `unspin run` cures only some."""
    found = sorted(findings, key=lambda finding: (SEVERITIES.index(finding.severity), -(finding.cost_seconds or 0)))
    if found:
        apart = [each for each in found if each.cured_by_run != found[0].cured_by_run and each.severity != "info"]
        yield from map(_merged, filter(None, ([each for each in found if each not in apart], apart)))


def _merged(found: list[Finding]) -> Finding:
    """The worst, with the cost of them all."""
    worst = found[0]
    alike = [finding for finding in found if finding.severity == worst.severity]
    pids = tuple(sorted({pid for finding in found for pid in finding.pids}))
    costs = {finding.pids: finding.cost_seconds for finding in reversed(alike) if finding.cost_seconds is not None}
    others = [finding.summary for finding in alike if finding.pids == worst.pids and finding.summary != worst.summary]
    evidence = [*worst.evidence, *(f"Also: {summary}" for summary in list(dict.fromkeys(others))[:3])]
    if more := len({finding.pids for finding in alike}) - 1:
        evidence.append(f"The same was found in {counted(more, 'more process', 'more processes')}.")
    cost = sum(costs.values()) if costs else None
    is_cured = all(finding.cured_by_run for finding in alike)
    return msgspec.structs.replace(worst, pids=pids, cost_seconds=cost, evidence=tuple(evidence), cured_by_run=is_cured)


def title(pool: str) -> str:
    return POOLS[pool].title if pool in POOLS else {"python": "Python", UNSPIN: "unspin"}.get(pool, "the program")


def owner_title(use: PoolUse) -> str:
    return use.library if use.pool == OTHER and use.library else title(use.pool)


def pool_name(use: PoolUse) -> str:
    if use.pool == OTHER:
        return owner_title(use)
    return f"{title(use.pool)} ({use.library})" if use.library else title(use.pool)


def process_name(process: Process, word: str = "process") -> str:
    return f"{word} {process.pid} ({process.name})" if process.name else f"{word} {process.pid}"


def site_name(site: Site) -> str:
    """By its function and library, and by the line of Python that leads to it."""
    name = f"{shortened(site.symbol, 80)} in {site.library}" if site.symbol else f"{site.library}+{site.offset:#x}"
    return f"{name}, called from {line_name(site.origin)}" if site.origin else name


def line_name(origin: SourceLine) -> str:
    return f"{os.path.basename(origin.file)}:{origin.line}" + (f" (`{origin.text}`)" if origin.text else "")


def moment(event: Event | CountRequest) -> str:
    """When it happened and, for Python, at which line."""
    return f"at {event.time:.2f} s" + (f", from {line_name(event.origin)}" if event.origin else "")
