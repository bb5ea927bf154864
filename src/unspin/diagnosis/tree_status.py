"""`unspin status --pid`: whether unspin is on in a running process tree, and what it has done there."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from unspin.diagnosis.glossary import Glossary
from unspin.errors import UnspinError
from unspin.launch.readings import NO_METRICS, Metrics, Reading, counts_of, read_processes
from unspin.launch.tally import Tally
from unspin.observe.attach import attach
from unspin.report.document import Block, Facts, Note, Paragraph, Table, Verdict
from unspin.report.result import Screen
from unspin.report.terminal import as_string, layout
from unspin.startup import handover
from unspin.system import procfs
from unspin.words import counted, listed

_HEADER = ("PID", "process", "unspin", "regions", "folded", "passed through", "work s", "spin s", "waited s")
_MAX_ROWS = 40
_STATES = {True: "on", False: "off", None: "unknown"}


class TreeStatus(NamedTuple):
    pid: int
    readings: list[Reading]
    whole: Metrics
    disabled: frozenset[int]
    warnings: list[str]

    @property
    def is_on(self) -> bool:
        return self.whole.active

    @property
    def reason(self) -> str | None:
        if self.is_on:
            return None
        if self.disabled:
            return f"{handover.DISABLE} is set"
        return "neither it nor a descendant has loaded unspin's runtime"

    def to_dict(self) -> dict[str, object]:
        processes = [
            {"pid": each.pid, "name": each.stat.name, "on": each.has_runtime, "stats": _stats([each], _alone(each))}
            for each in self.readings
        ]
        head = {"on": self.is_on, "reason": self.reason, "pid": self.pid, "stats": _stats(self.readings, self.whole)}
        return head | {"processes": processes, "warnings": self.warnings}

    def describe(self) -> str:
        rows = [_row(reading) for reading in self.readings[:_MAX_ROWS]]
        table = Table("processes", "Processes", _HEADER, rows, numeric=(0, 3, 4, 5, 6, 7, 8))
        more = [Note(f"{len(self.readings) - _MAX_ROWS:,} more are not shown.")] if self.readings[_MAX_ROWS:] else []
        blocks = self.summary()
        if self.is_on and len(rows) > 1:
            blocks += [table, *more]
        return as_string(layout([*blocks, *map(Note, self.warnings)], verbose=True), Screen()).rstrip()

    def summary(self, *more: tuple[str, str]) -> list[Block]:
        if not self.is_on and any(reading.is_denied for reading in self.readings):
            return []
        if not self.is_on:
            return [Verdict(f"unspin is off in process {self.pid}: {self.reason}")]
        on, descendants = sum(bool(reading.has_runtime) for reading in self.readings), len(self.readings) - 1
        where = f"process {self.pid}" + (f" and its {counted(descendants, 'descendant')}" if descendants else "")
        if on <= descendants:
            where = f"{on} of the {descendants + 1} processes in the tree of {self.pid}"
        facts = [*self._facts(), *more]
        meanings = Glossary().explain(*(text for _, text in facts))
        return [Verdict(f"unspin is on in {where}", "good"), Facts(facts), Paragraph(meanings)]

    def _facts(self) -> Iterator[tuple[str, str]]:
        whole, counts = self.whole, counts_of(self.readings)
        ran = f"{counted(whole.regions, 'parallel region')} ran on unspin's runtime"
        yield "OpenMP", ran + (f", {whole.regions_folded:,} folded onto fewer threads" if whole.regions else "")
        if whole.passed_through:
            why = "; ".join(counts.pass_through_causes or whole.pass_through_reasons)
            yield "Passed through", f"{whole.passed_through:,} ran on the program's own runtime: {why}"
        for cure in counts.openblas:
            yield "OpenBLAS", cure.describe(os.path.basename(cure.library))
        yield "CPU time", f"{whole.work_seconds:,.2f} s of work, {whole.spin_seconds:,.2f} s spinning to wait"
        if whole.wait_seconds is not None:
            yield "Waited for a CPU", f"{whole.wait_seconds:,.2f} s, summed over threads"
        if whole.quota_cpus:
            quota = counted(whole.quota_cpus, "CPU")
            yield "Throttled", f"{whole.throttled_seconds:,.2f} s by the quota of {quota}, since its cgroup was made"


def status_of_pid(pid: int) -> TreeStatus:
    status = status_of_tree(pid, attach(pid).live, Tally())
    if not status.readings:
        raise UnspinError(f"process {pid} has already ended")
    if not status.is_on and any(reading.is_denied for reading in status.readings):
        raise UnspinError(f"permission to read the counters of process {pid} is denied: run as its user or as root")
    return status


def status_of_tree(root: int, pids: Iterable[int], tally: Tally) -> TreeStatus:
    # This command may be a child of the process that it asks about.
    readings = read_processes(sorted({*pids} - {os.getpid()} or {root}, key=lambda pid: (pid != root, pid)))
    environs = {reading.pid: procfs.environment(reading.pid) or {} for reading in readings}
    disabled = frozenset(pid for pid, environ in environs.items() if handover.is_disabled(environ))
    readings = [each._replace(has_runtime=False) if each.pid in disabled else each for each in readings]
    silent = [each for each in readings if each.has_runtime and not each.memory and not each.is_denied]
    off = [each for each in silent if handover.is_switched_on(NO_METRICS, environs[each.pid])]
    causes = {
        "permission is denied": [each for each in readings if each.is_denied],
        f"{NO_METRICS} is set": off,
        "it has not counted yet, its unspin is older, or the system or a seccomp filter leaves it no shared memory": [
            each for each in silent if each not in off and _has_pool(each)
        ],
    }
    warnings = [
        f"There are no counters for PID {listed([str(each.pid) for each in which], 5)}: {cause}."
        for cause, which in causes.items()
        if which
    ]
    return TreeStatus(root, readings, tally.add(readings), disabled, warnings)


def _has_pool(reading: Reading) -> bool:
    maps = procfs.maps(reading.pid) or b""
    return reading.stat.threads > 1 and any(
        name in maps for name in (b"openblas", b"/libgomp", b"/libomp", b"/libiomp")
    )


def _alone(reading: Reading) -> Metrics:
    return Tally().add([reading])


def _stats(readings: list[Reading], metrics: Metrics) -> dict[str, object]:
    return counts_of(readings).to_dict() | {
        name: value for name, value in metrics.to_dict().items() if name != "active"
    }


def _row(reading: Reading) -> tuple[str, ...]:
    own = _alone(reading)
    counts = (f"{count:,}" for count in (own.regions, own.regions_folded, own.passed_through))
    times = ("" if time is None else f"{time:,.2f}" for time in (own.work_seconds, own.spin_seconds, own.wait_seconds))
    return str(reading.pid), reading.stat.name, _STATES[reading.has_runtime], *counts, *times
