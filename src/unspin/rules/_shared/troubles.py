"""The processes that crashed, failed or hung, whatever the cause."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from unspin.catalog import POOLS
from unspin.record.model import MAIN, Ending, Process, Record, Run
from unspin.rules._shared import measures, sleepers
from unspin.rules._shared.languages import language_of_program
from unspin.rules._shared.rule import Severity, TroubleKind

# How programs are asked to end in the ordinary course of things.
_REQUESTS = ("SIGTERM", "SIGINT", "SIGHUP", "SIGPIPE")
# A script's probes fail all the time. A program that has computed this long was no probe.
_LEAST_CPU_SECONDS = 0.2
_INTERRUPTION_SECONDS = 0.5
_TIMED_OUT = 124  # the status of timeout(1)


class Trouble(NamedTuple):
    kind: TroubleKind
    severity: Severity  # a warning where it may have been meant
    pid: int
    parent: int
    what: str  # a clause, such as "the program died of SIGSEGV"
    process: Process | None  # one that was short-lived is not listed


def troubles(record: Record) -> list[Trouble]:
    if (run := record.run) is None:
        return []
    listed = {process.pid: process for process in record.processes}
    found = [
        *_of_root(record, run),
        *(trouble for ending in _own_endings(run) for trouble in _of_ending(ending, listed)),
        *_of_sleepers(record),
    ]
    first: dict[int, Trouble] = {}
    for trouble in found:
        first.setdefault(trouble.pid, trouble)
    return list(first.values())


def asleep(process: Process) -> str:
    how = f", waiting {sleepers.AWAITED[process.awaits]}" if process.awaits else ""
    how = ", with every thread waiting on a lock" if process.deadlocked else how
    return f"asleep for {process.stalled_seconds:.1f} s{how}" if process.stalled_seconds else f"asleep{how}"


def is_all_asleep(record: Record) -> bool:
    """At the end of a watch that the program outlived."""
    return bool(record.processes) and all(process.stalled for process in _last_alive(record))


def _last_alive(record: Record) -> list[Process]:
    """Ctrl-C may end the root before the last sample, and old records say of no process that it outlived the watch."""
    return [*record.processes[:1], *(process for process in record.processes[1:] if process.outlived_watch)]


def doubtful_kills(record: Record) -> list[Ending]:
    """Children that were killed as idle helpers are, and as hung ones are too. A pool's workers go in a group."""
    listed = {process.pid: process for process in record.processes}

    def is_doubtful(ending: Ending) -> bool:
        child = listed.get(ending.pid)
        if ending.signal != "SIGTERM" or child is None:
            return ending.signal == "SIGKILL"
        fellows = (
            other
            for other in record.processes
            if other is not child and (other.parent, other.command) == (child.parent, child.command)
        )
        return measures.lifetime(child) >= 1 and not any(other.ended >= child.ended - 1 for other in fellows)

    return list(filter(is_doubtful, _own_endings(record.run) if record.run else ()))


def _own_endings(run: Run) -> list[Ending]:
    """Ctrl-C reaches every process, a moment before the watch ends."""
    last = run.seconds - _INTERRUPTION_SECONDS if run.ending == "interrupted" else math.inf
    return [ending for ending in run.endings if ending.time < last or is_crash(ending.signal or "")]


def _of_root(record: Record, run: Run) -> Iterator[Trouble]:
    root = record.processes[0] if record.processes else None
    pid = root.pid if root else run.pid
    if run.exception:
        yield Trouble("failure", "error", pid, 0, f"the watched block raised {run.exception}", root)
    elif run.ending in ("stopped", "interrupted"):
        # The status is then our own doing.
        if run.load_status:
            how = (
                f"died of signal {-run.load_status}" if run.load_status < 0 else f"exited with status {run.load_status}"
            )
            yield Trouble("failure", "error", pid, 0, f"the --load command {how}", root)
        elif root and is_all_asleep(record) and run.has_load and run.ready and run.load_status is None:
            what = f"the --load command had not finished, and the server had been {asleep(root)}"
            yield Trouble("hang", "error" if root.deadlocked else "warning", pid, 0, what, root)
        elif root and is_all_asleep(record) and not is_serving(record) and run.load_status is None:
            when = "at the time limit" if run.ending == "stopped" else "when it was interrupted"
            what = f"{when} the program had been {asleep(root)}, and none of its processes was computing"
            yield Trouble("hang", "error" if root.deadlocked else "warning", pid, 0, what, root)
    elif run.signal:
        kind: TroubleKind = "hang" if root and _was_stuck(root) and not is_crash(run.signal) else "crash"
        yield Trouble(kind, "error", pid, 0, f"the program died of {run.signal}{_after(root)}", root)
    elif run.exit_code:
        yield Trouble("failure", "error", pid, 0, f"the program exited with status {run.exit_code}", root)


def is_serving(record: Record) -> bool:
    """A server sleeps whenever it has no client."""
    return any(process.listens and not process.deadlocked for process in _last_alive(record))


def _of_ending(ending: Ending, listed: dict[int, Process]) -> Iterator[Trouble]:
    child = listed.get(ending.pid)
    name = child.name if child else ending.name
    who = f"its child, process {ending.pid}{f' ({name})' if name else ''},"

    def trouble(kind: TroubleKind, severity: Severity, what: str) -> Trouble:
        return Trouble(kind, severity, ending.pid, ending.parent, f"{who} {what}", child)

    if ending.signal is None:
        if _is_no_probe(ending, child, listed.get(ending.parent)):
            yield trouble("failure", "warning", f"exited with status {ending.exit_code}")
    elif is_crash(ending.signal) or (child and child.raised and child.raised.signal == ending.signal == "SIGTERM"):
        yield trouble("crash", "error", f"died of {ending.signal}")
    elif child and _was_stuck(child) and (ending.signal not in _REQUESTS or _was_awaited(ending, child)):
        yield trouble(
            "hang", "error" if child.deadlocked else "warning", f"was killed by {ending.signal}{_after(child)}"
        )
    elif ending.signal not in _REQUESTS and not (child and child.stalled and ending.signal == "SIGKILL"):
        yield trouble("hang", "warning", f"was killed by {ending.signal}{_after(child)}")


def _of_sleepers(record: Record) -> Iterator[Trouble]:
    for process in record.processes:
        # The status of a command's process is known, if it has ended.
        is_stuck = process.deadlocked or any(caller.pool == MAIN for _, caller in sleepers.stuck_pools(process))
        if is_stuck and (process.outlived_watch or record.kind == "pid"):
            is_root = process is record.processes[0]
            who = "the program" if is_root else f"its child, {measures.process_name(process)},"
            what = f"{who} {'hangs' if process.deadlocked else 'seems to hang'}: it has been {asleep(process)}"
            severity: Severity = "error" if process.deadlocked else "warning"
            yield Trouble("hang", severity, process.pid, 0 if is_root else process.parent, what, process)


def is_crash(signal: str) -> bool:
    return signal in ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE", "SIGTRAP", "SIGSYS")


def _was_stuck(process: Process) -> bool:
    return process.stalled and process.awaits in ("lock", "timer")


def _was_awaited(ending: Ending, child: Process) -> bool:
    """A watchdog's `sleep` is there to be ended."""
    return child.awaits == "lock" or ending.forked or language_of_program(ending.name) != "native"


def _after(process: Process | None) -> str:
    return f" after it had been {asleep(process)}" if process and process.stalled else ""


def _is_no_probe(ending: Ending, child: Process | None, parent: Process | None) -> bool:
    return (
        ending.exit_code == _TIMED_OUT
        or language_of_program(ending.name) != "native"
        or bool(child and (_has_pools(child) or child.cpu_seconds >= _LEAST_CPU_SECONDS))
        or bool(ending.forked and parent and _has_pools(parent) and ending.exit_code != 127)
    )


def _has_pools(process: Process) -> bool:
    return any(library.pool in POOLS for library in process.libraries)
