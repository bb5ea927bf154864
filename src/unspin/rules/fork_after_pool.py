from collections.abc import Iterator

from unspin.catalog import POOLS, Safety
from unspin.record.model import MAIN, PYTHON, PoolUse, Process, Record, Sleeper
from unspin.rules._shared import measures, sleepers, troubles
from unspin.rules._shared.forks import LostPool, fork_evidence, fork_fix, lost_pools
from unspin.rules._shared.rule import Finding, Rule, Severity

_GNU = PoolUse(pool="gnu-openmp")
_SUSPICIOUS_SECONDS = 1.0
_PYTHONS_POOLS = ("concurrent.futures", "multiprocessing.pool")


def check(record: Record) -> Iterator[Finding]:
    children = [process for process in record.processes if process.forked]
    found = (
        _ended_itself(record, child) or _in_libgomp(record, child) or _in_a_pool(record, child) for child in children
    )
    return measures.as_one(finding for finding in found if finding)


def _ended_itself(record: Record, child: Process) -> Finding | None:
    if not (raised := child.raised):
        return None
    # A call in tail position seems to come from the compiled function above it, which is in no file.
    known = (
        (PoolUse(pool=library.pool), library.name, safety)
        for library in child.libraries
        if raised.library in (library.name, "") and library.pool in POOLS
        if (safety := POOLS[library.pool].safety_of(library.name)).after_fork == "aborts"
    )
    others = (
        (lost.use, raised.library, lost.safety)
        for lost in lost_pools(record, child)
        if raised.library in lost.files and troubles.is_crash(raised.signal)
        if lost.use.is_library and lost.use.pool != PYTHON and lost.safety.after_fork != "survives"
    )
    for use, name, safety in (*known, *others):
        summary = f"{measures.owner_title(use)} ends a forked child, since its pool's threads exist only in the parent."
        seen = f"{measures.process_name(child, 'Process')} has {name}, and raised {raised.signal}."
        return _finding(record, child, use, safety, "error", summary, seen)
    return None


def _in_libgomp(record: Record, child: Process) -> Finding | None:
    who = measures.process_name(child, "Process")
    runtimes = [library.name for library in child.libraries if library.openmp == "gnu"]
    is_stuck_alone = child.stalled and child.peak_threads <= 1
    if child.stale_teams:
        stuck = [f": {measures.site_name(site)}" for site in child.sites if site.unfinished]
        seen = f"{who} began a parallel region and never left it{''.join(stuck[:1])}."
        return _hang(record, child, _GNU, "error", seen)
    if is_stuck_alone and (child.blocked_in in runtimes or (child.deadlocked and child.blocked_under in runtimes)):
        return _hang(record, child, _GNU, "error", f"{who} has one thread, asleep inside {runtimes[0]}.")
    return None


def _in_a_pool(record: Record, child: Process) -> Finding | None:
    who = measures.process_name(child, "Process")
    lost = list(lost_pools(record, child)) if child.stalled else []
    # Where a library links to several that had threads, the one that it sleeps in is the likeliest.
    waits = [(pool, sleeper) for pool in lost for sleeper in sleepers.sleepers_of(child)]
    for pool, sleeper in sorted(waits, key=lambda wait: wait[1].library not in wait[0].files):
        if severity := _how_sure(child, pool, sleeper):
            seen = f"{who} had been {troubles.asleep(child)}"
            seen += "." if child.sleepers else f", in a call from {sleeper.library}."
            return _hang(record, child, pool.use, severity, seen, pool.safety)
    if child.stalled and child.blocked_in == "futex" and not child.awaits and child.peak_threads <= 1:
        loaded = (PoolUse(pool=library.pool) for library in child.libraries if library.openmp == "gnu")
        suspects = [*(pool.use for pool in lost if pool.safety.after_fork == "hangs"), *loaded]
        if suspects and not child.on_unspin and not _has_waiting_sibling(record, child):
            seen = f"{who} has one thread, asleep on a lock; permissions hide which lock."
            return _hang(record, child, suspects[0], "warning", seen)
    return None


def _how_sure(child: Process, pool: LostPool, sleeper: Sleeper) -> Severity | None:
    """That this thread waits for the pool's lost threads."""
    if pool.use.pool == PYTHON:
        is_waiting = child.deadlocked and sleeper.package.startswith(_PYTHONS_POOLS)
        return "error" if is_waiting and not pool.is_restarted_in(child) else None
    is_own_thread = sleeper.pool not in (MAIN, PYTHON) and sleeper.started_in in pool.files
    if is_own_thread or not (sleeper.library in pool.files or sleepers.is_calling(sleeper, pool.use)):
        return None
    after_fork = pool.safety.after_fork
    if child.deadlocked or (after_fork == "hangs" and sleeper.awaits in ("lock", "timer")):
        return "error"
    # One that starts new threads in the child may just be waiting for those, and a program may be waiting for work.
    if after_fork == "survives" or pool.is_restarted_in(child) or not pool.use.is_library:
        return None
    return "warning" if child.stalled_seconds >= _SUSPICIOUS_SECONDS else None


def _has_waiting_sibling(record: Record, child: Process) -> bool:
    """In an idle pool of workers, one waits for input and the others for its lock."""
    siblings = (other for other in record.processes if other.forked and other.parent == child.parent)
    return any(other.stalled and not other.blocked_in for other in siblings)


def _hang(
    record: Record, child: Process, use: PoolUse, severity: Severity, seen: str, safety: Safety | None = None
) -> Finding:
    summary = (
        f"A forked child {'hangs' if severity == 'error' else 'seems to hang'}, waiting for threads of "
        f"{measures.owner_title(use)}'s pool that exist only in its parent."
    )
    return _finding(record, child, use, safety or POOLS[use.pool].safety, severity, summary, seen)


def _finding(
    record: Record, child: Process, use: PoolUse, safety: Safety, severity: Severity, summary: str, seen: str
) -> Finding:
    fix, is_cured = fork_fix(record, child, use, safety)
    return Finding(
        rule=RULE.name,
        severity=severity,
        summary=summary,
        evidence=(seen, *sleepers.describe_threads(child), *fork_evidence(record, child, use)),
        fix=fix,
        cost_seconds=measures.lifetime(child),
        cured_by_run=is_cured,
        pids=(child.pid,),
    )


RULE = Rule(
    name="fork-after-pool",
    title="A forked child waits for its parent's threads",
    what="A library had threads when its process forked, and the child then hung or was ended in that library. "
    "Python's own thread pools count too. A child that leaves the pool alone is not reported.",
    why="A forked child gets none of its parent's threads. GNU OpenMP, polars, TensorFlow and JAX still hand work to "
    "them, and wait for ever.",
    fix="Start workers with `spawn` or `forkserver`, or fork before the first parallel operation. `unspin run` "
    "rebuilds some pools in the child; the finding says whether yours is one.",
    source="team.c in libgomp, omppool.cpp in numba, and https://github.com/pola-rs/polars/issues/14219",
    check=check,
    accounts_for=("hang", "crash", "failure"),
)
