"""Sums of readings that never go back, although the threads and processes behind them end."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from unspin.launch.counters import REASONS
from unspin.launch.readings import Metrics, Reading, counts_of
from unspin.system import procfs

_COUNTS = ("regions", "regions_folded", "regions_run_by_caller", "rescues", "threads_created", "openblas_waits")


@dataclass
class Tally:
    """A source is a process, a thread or a cgroup, named by what tells it from a successor, a space, and its path."""

    totals: dict[str, float] = field(default_factory=dict)
    highest: dict[str, dict[str, float]] = field(default_factory=dict)  # what each source has added to the totals

    def add(self, readings: Sequence[Reading]) -> Metrics:
        for source, values in (pair for reading in readings for pair in _sources(reading)):
            seen = self.highest.setdefault(source, {})
            for name, value in values.items():
                if value > seen.get(name, 0):
                    self.totals[name] = self.totals.get(name, 0) + value - seen.get(name, 0)
                    seen[name] = value
        # Only those that are gone for good: one that merely could not be read would come back and count again.
        self.highest = {name: seen for name, seen in self.highest.items() if os.path.exists(name.partition(" ")[2])}
        return self._metrics(readings)

    def _metrics(self, readings: Sequence[Reading]) -> Metrics:
        def seconds(name: str) -> float:
            # To nanoseconds first, or two tallies of one process could round a tie differently, and seem to go back.
            return round(round(float(self.totals.get(name, 0)), 9), 6)

        reasons = {name: int(self.totals[name]) for name in REASONS if name in self.totals}
        return Metrics(
            active=any(reading.has_runtime for reading in readings),
            passed_through=sum(reasons.values()),
            pass_through_reasons=reasons,
            cpu_seconds=seconds("cpu"),
            work_seconds=seconds("work"),
            spin_seconds=seconds("spin"),
            wait_seconds=seconds("wait") if procfs.has_scheduler_statistics() else None,
            throttled_seconds=seconds("throttled"),
            quota_cpus=min((each.throttling.quota.cpus for each in readings if each.throttling), default=None),
            **{name: int(self.totals.get(name, 0)) for name in _COUNTS},
        )


def _sources(reading: Reading) -> Iterator[tuple[str, dict[str, float]]]:
    counts, cpu = counts_of([reading]), reading.stat.cpu_seconds
    process = f"{reading.stat.birth} /proc/{reading.pid}"
    times = {"cpu": cpu, "spin": counts.spin_seconds, "work": cpu - counts.spin_seconds}
    yield process, {**{name: getattr(counts, name) for name in _COUNTS}, **counts.pass_through_reasons, **times}
    for thread, wait in reading.waits.items():
        yield f"{process}/task/{thread}", {"wait": wait}
    if reading.throttling:
        folder = reading.throttling.quota.folder
        try:
            inode = os.stat(folder).st_ino
        except OSError:
            return
        yield f"{inode} {folder}", {"throttled": reading.throttling.seconds}
