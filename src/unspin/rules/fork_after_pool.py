from collections.abc import Iterator

from unspin.catalog import POOLS, Safety
from unspin.record.model import Process, Record
from unspin.rules._shared import measures, troubles
from unspin.rules._shared.forks import fork_evidence, fork_fix, lost_pools
from unspin.rules._shared.rule import Finding, Rule, Severity

_GNU = "gnu-openmp"


def check(record: Record) -> Iterator[Finding]:
    children = [process for process in record.processes if process.forked]
    found = (
        _ended_itself(record, child) or _in_libgomp(record, child) or _in_a_pool(record, child) for child in children
    )
    return measures.as_one(finding for finding in found if finding)


def _ended_itself(record: Record, child: Process) -> Finding | None:
    raised = child.raised
    # A call in tail position seems to come from the compiled function above it, which is in no file.
    for library in child.libraries:
        if raised and raised.library in (library.name, "") and library.pool in POOLS:
            safety, title = POOLS[library.pool].safety_of(library.name), measures.title(library.pool)
            if safety.after_fork == "aborts":
                summary = f"{title} ends a forked child, since its pool's threads exist only in the parent."
                seen = f"{measures.process_name(child, 'Process')} has {library.name}, and raised {raised.signal}."
                return _finding(record, child, library.pool, safety, "error", summary, seen)
    return None


def _in_libgomp(record: Record, child: Process) -> Finding | None:
    who = measures.process_name(child, "Process")
    runtimes = [library.name for library in child.libraries if library.openmp == "gnu"]
    is_stuck_alone = child.stalled and child.peak_threads <= 1
    if child.stale_teams:
        stuck = [f" at {measures.site_name(site)}" for site in child.sites if site.unfinished]
        return _hang(
            record, child, _GNU, "error", f"{who} began a parallel region{''.join(stuck[:1])} and never left it."
        )
    if is_stuck_alone and (child.blocked_in in runtimes or (child.deadlocked and child.blocked_under in runtimes)):
        return _hang(record, child, _GNU, "error", f"{who} has one thread, asleep inside {runtimes[0]}.")
    return None


def _in_a_pool(record: Record, child: Process) -> Finding | None:
    who = measures.process_name(child, "Process")
    lost = list(lost_pools(record, child)) if child.stalled else []
    for pool in lost:
        # One that starts new threads in the child may just be waiting for those.
        is_hopeless = child.deadlocked or (pool.safety.after_fork == "hangs" and child.awaits in ("lock", "timer"))
        if is_hopeless and child.blocked_under in pool.files:
            seen = f"{who} had been {troubles.asleep(child)}, in a call from {child.blocked_under}."
            return _hang(record, child, pool.use.pool, "error", seen, pool.safety)
    if child.stalled and child.blocked_in == "futex" and not child.awaits and child.peak_threads <= 1:
        loaded = (library.pool for library in child.libraries if library.openmp == "gnu")
        suspects = [*(pool.use.pool for pool in lost if pool.safety.after_fork == "hangs"), *loaded]
        if suspects and not child.on_unspin and not _has_waiting_sibling(record, child):
            seen = f"{who} has one thread, asleep on a lock; permissions hide which lock."
            return _hang(record, child, suspects[0], "warning", seen)
    return None


def _has_waiting_sibling(record: Record, child: Process) -> bool:
    """In an idle pool of workers, one waits for input and the others for its lock."""
    siblings = (other for other in record.processes if other.forked and other.parent == child.parent)
    return any(other.stalled and not other.blocked_in for other in siblings)


def _hang(
    record: Record, child: Process, pool: str, severity: Severity, seen: str, safety: Safety | None = None
) -> Finding:
    summary = (
        f"A forked child {'hangs' if severity == 'error' else 'seems to hang'}, waiting for threads of "
        f"{measures.title(pool)}'s pool that exist only in its parent."
    )
    return _finding(record, child, pool, safety or POOLS[pool].safety, severity, summary, seen)


def _finding(
    record: Record, child: Process, pool: str, safety: Safety, severity: Severity, summary: str, seen: str
) -> Finding:
    fix, is_cured = fork_fix(record, child, pool, safety)
    return Finding(
        rule=RULE.name,
        severity=severity,
        summary=summary,
        evidence=(seen, *fork_evidence(record, child, pool)),
        fix=fix,
        cost_seconds=measures.lifetime(child),
        cured_by_run=is_cured,
        pids=(child.pid,),
    )


RULE = Rule(
    name="fork-after-pool",
    title="A forked child waits for its parent's threads",
    what="A process started a pool and then forked, and the child sleeps in that pool's code, or is ended by it. A "
    "child that calls exec, leaves the pool alone, or keeps to one thread as a DataLoader's workers do, is not "
    "reported.",
    why="A fork copies a pool's records and none of its threads. libgomp, polars, rayon, TensorFlow and JAX then hand "
    "work to threads that are not there, and wait for ever. OpenCV does so when its count is lowered, and numba on GNU "
    "OpenMP ends the child with SIGTERM.",
    fix="Start workers afresh (in Python with `spawn` or `forkserver`), or fork before the first parallel operation. "
    "`unspin run` rebuilds some pools in the child, and the finding says whether this is one.",
    source="team.c in libgomp, omppool.cpp in numba, and https://github.com/pola-rs/polars/issues/14219",
    check=check,
    accounts_for=("hang", "crash", "failure"),
)
