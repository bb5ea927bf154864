"""Sums a record up. An all-clear needs a program that ended well, and was seen from inside."""

from collections.abc import Iterator
from typing import Literal

from unspin.record.model import Record, Run
from unspin.rules._shared import troubles
from unspin.rules._shared.rule import UNEXPLAINED, Finding, at_least
from unspin.words import counted

Outcome = Literal["clear", "faults", "unexplained", "inconclusive"]


def outcome(record: Record, findings: list[Finding]) -> Outcome:
    if any(finding.rule == UNEXPLAINED for finding in findings):
        return "unexplained"
    if _faults(findings):
        return "faults"
    return "inconclusive" if any(_doubts(record)) else "clear"


def verdict(record: Record, findings: list[Finding]) -> str:
    """One or two sentences on the whole record, which say so when threads are not the problem."""
    faults = counted(count := _faults(findings), "threading fault")
    if unexplained := next((finding for finding in findings if finding.rule == UNEXPLAINED), None):
        besides = f"{faults} found, but no finding" if count else "No finding"
        return f"{unexplained.summary} {besides} accounts for that, so threads are neither blamed nor cleared."
    if count:
        return f"{faults} found."
    if doubt := next(_doubts(record), None):
        return f"Inconclusive. No threading fault was seen, but {doubt}."
    run = record.run
    if run is None:
        return "No threading fault found in this environment."
    if run.measured_seconds < 0.5:
        return f"Threads are not the problem in this run, which took only {run.measured_seconds:.2f} s."
    return f"Threads are not the problem: the program used {_use(record, run)}, {_doing(run)}."


def _faults(findings: list[Finding]) -> int:
    return sum(at_least(finding.severity, "warning") for finding in findings if finding.rule != UNEXPLAINED)


def _use(record: Record, run: Run) -> str:
    return f"{run.cpu_seconds / run.measured_seconds:.1f} of {counted(record.budget.threads, 'CPU')}"


def _doing(run: Run) -> str:
    used, waiting = run.cpu_seconds / run.measured_seconds, run.wait_seconds / run.measured_seconds
    if waiting > 0.3 * max(used, 1):
        return f"and on average {waiting:.1f} more of its threads waited for CPUs that were taken or throttled"
    return "and mostly slept, waiting for input, a lock or a timer" if used < 0.3 else "and no pool got in its way"


def _doubts(record: Record) -> Iterator[str]:
    """What stands in the way of an all-clear, the weightiest first."""
    run = record.run
    if run is None:
        if record.environment and record.environment.unreadable:
            yield f"{counted(len(record.environment.unreadable), 'file')} could not be read"
        return
    if not record.processes:
        yield "no process could be measured"
        return
    root = record.processes[0]
    if run.ending == "vanished" and run.exit_code is None:
        yield "the program ended while it was watched, and whether it crashed could not be learned"
    if run.ending == "running" and troubles.is_all_asleep(record):
        yield f"the program had been {troubles.asleep(root)}: it may be idle, or in a hang that is unexplained"
    if run.awaited_ready and run.ready is None:
        yield "the program printed no line that matches --ready"
    is_cut_short = run.ending in ("stopped", "interrupted") and run.load_status is None
    if run.has_load and run.load_status is None:
        yield "the --load command had not finished"
    if is_cut_short and troubles.is_serving(record):
        yield f"this server was stopped after {run.seconds:.1f} s, in which it used {_use(record, run)}"
    if is_cut_short:
        yield (
            f"the program had not finished after {run.seconds:.1f} s, in which it used {_use(record, run)}. If it "
            "should have, that is unexplained: a hang that spins looks like work"
        )
    for ending in troubles.doubtful_kills(record):
        yield f"process {ending.pid} was killed by {ending.signal}. If it had hung, that is unexplained"
    left = [
        each for each in record.processes if each.outlived_watch and each.forked and each.awaits in ("lock", "timer")
    ]
    if left and run.ending == "exited":
        yield f"process {left[0].pid}, a fork that the program left behind, had been {troubles.asleep(left[0])}"
    if run.hidden_processes:
        yield f"permissions hid the pools of {counted(run.hidden_processes, 'process', 'processes')}"
    if run.unknown_endings:
        yield f"{counted(run.unknown_endings, 'process', 'processes')} ended, and how could not be learned"
    if record.kind == "pid":
        yield (
            f"spinning, tiny work and late settings do not show from outside. The program used {_use(record, run)}; "
            "`unspin doctor -- COMMAND` sees more"
        )
    unseen = [each for each in record.processes if not each.observed and (each is root or each.peak_threads > 1)]
    if record.kind == "command" and unseen:
        yield f"the observer could not enter process {unseen[0].pid}, so its regions, spinning and settings are unknown"
