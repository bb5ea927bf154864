from collections.abc import Iterator

from unspin.record.model import Process, Record
from unspin.rules._shared import measures
from unspin.rules._shared.rule import Finding, Rule, Severity


def check(record: Record) -> Iterator[Finding]:
    found = (_judge(record, process) for process in record.processes if process.forked and not process.on_unspin)
    return measures.as_one(finding for finding in found if finding)


def _judge(record: Record, child: Process) -> Finding | None:
    who = measures.process_name(child, "Process")
    runtimes = [library.name for library in child.libraries if library.openmp == "gnu"]
    is_alone = child.peak_threads <= 1
    if child.stale_teams:
        stuck = [f" at {measures.site_name(site)}" for site in child.sites if site.unfinished]
        return _finding(record, child, "error", f"{who} began a parallel region{''.join(stuck[:1])} and never left it.")
    if child.stalled and is_alone and child.blocked_in in runtimes:
        return _finding(record, child, "error", f"{who} has one thread, asleep inside {child.blocked_in}.")
    if (
        child.stalled
        and is_alone
        and runtimes
        and child.blocked_in == "futex"
        and not _has_waiting_sibling(record, child)
    ):
        seen = f"{who} has {runtimes[0]} loaded and one thread, asleep on a lock; permissions hide which lock."
        return _finding(record, child, "warning", seen)
    return None


def _has_waiting_sibling(record: Record, child: Process) -> bool:
    """In an idle pool of workers, one waits for input and the others for its lock."""
    siblings = (other for other in record.processes if other.forked and other.parent == child.parent)
    return any(other.stalled and not other.blocked_in for other in siblings)


def _finding(record: Record, child: Process, severity: Severity, seen: str) -> Finding:
    evidence = [seen]
    parents = [event for event in record.events if event.pid == child.parent and event.time <= child.ended]
    if started := next((event for event in parents if event.kind == "threads" and event.name == "gnu-openmp"), None):
        evidence.append(f"Its parent, process {child.parent}, started GNU OpenMP's threads {measures.moment(started)}.")
    if fork := next((event for event in parents if event.kind == "fork" and event.number == child.pid), None):
        evidence.append(f"It was forked {measures.moment(fork)}, with no exec.")
    else:
        evidence.append(f"It is a fork of process {child.parent}, with no exec.")
    return Finding(
        rule=RULE.name,
        severity=severity,
        summary=f"A forked child {'hangs' if severity == 'error' else 'seems to hang'}, waiting for OpenMP threads "
        "that exist only in its parent.",
        evidence=tuple(evidence),
        fix=f'{measures.RUN_IT}\n# or, in Python: multiprocessing.set_start_method("spawn")',
        cost_seconds=measures.lifetime(child),
        cured_by_run=True,
        pids=(child.pid,),
    )


RULE = Rule(
    name="fork-after-pool",
    title="A forked child waits for its parent's threads",
    what="A process used GNU OpenMP and then forked, and the child started a team of its own. A child that calls "
    "exec, or that keeps to one thread as a DataLoader's workers do, is not reported.",
    why="A fork copies the pool's records and none of its threads. libgomp has no fork handler, so the child waits for "
    "ever at its first barrier.",
    fix="`unspin run` rebuilds the pool in the child. Otherwise start workers with `spawn` or `forkserver`, or fork "
    "before the first parallel operation.",
    source="team.c in libgomp",
    check=check,
)
