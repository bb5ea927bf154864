"""CPU use by pool over time, in a bounded number of intervals."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from unspin.observe.ledger import Interval
from unspin.record.model import Sample

MAX_SAMPLES = 240
# The last moments of a run join the interval before them: rates over less than a few ticks are noise.
_SHORTEST_SECONDS = 0.02


@dataclass
class _Span:
    start: float
    end: float
    cpu: Counter[str] = field(default_factory=Counter)  # microseconds
    wait: float = 0.0
    threads: int = 0
    pooled_seconds: float = 0.0

    def absorb(self, later: "_Span") -> None:
        self.end = later.end
        self.cpu.update(later.cpu)
        self.wait += later.wait
        self.threads = max(self.threads, later.threads)
        self.pooled_seconds += later.pooled_seconds


class Timeline:
    def __init__(self) -> None:
        self._spans: list[_Span] = []
        self._width = _SHORTEST_SECONDS

    def add(self, now: float, intervals: Iterable[Interval], threads: int) -> None:
        span = _Span(self._spans[-1].end if self._spans else 0.0, now, threads=threads)
        for interval in intervals:
            span.cpu.update({pool: round(seconds * 1e6) for pool, seconds in interval.cpu_by_pool.items()})
            span.wait += interval.wait
            span.pooled_seconds += interval.has_busy_pool * (span.end - span.start)
        last = self._spans[-1] if self._spans else None
        if last and (last.end - last.start < self._width or span.end - span.start < _SHORTEST_SECONDS):
            last.absorb(span)
        else:
            self._spans.append(span)
        if len(self._spans) > MAX_SAMPLES:
            for earlier, later in zip(self._spans[::2], self._spans[1::2], strict=False):
                earlier.absorb(later)
            self._spans = self._spans[::2]
            self._width = now / len(self._spans)

    def samples(self) -> list[Sample]:
        return [
            Sample(
                time=round(span.end, 3),
                cpus={pool: round(used / 1e6 / seconds, 3) for pool, used in span.cpu.items() if used},
                waiting=round(span.wait / seconds, 3),
                threads=span.threads,
                pooled_processes=round(span.pooled_seconds / seconds, 2),
            )
            for span in self._spans
            if (seconds := span.end - span.start) > 0
        ]
