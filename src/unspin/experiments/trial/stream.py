"""Reads one stream of a program as it arrives, in bounded memory."""

import re
import time

from unspin.experiments.results.noise import without_escapes
from unspin.experiments.trial.excerpt import Excerpt
from unspin.experiments.trial.job import Job, compile_pattern

_MAX_PENDING_BYTES = 1 << 20
_RECENT_BYTES = 4096
_OVERWRITTEN = re.compile(r"^.*\r(?=[^\r\n])", re.MULTILINE)


class Stream:
    """`is_measured` is false for a server's streams, whose client gives the results."""

    def __init__(self, job: Job, is_measured: bool, is_kept: bool = False) -> None:
        self._ready = compile_pattern(job.ready) if job.ready and not (job.load and is_measured) else None
        self._until = compile_pattern(job.until) if job.until and is_measured else None
        self._metric = compile_pattern(job.metric) if job.metric else None
        self._checks = [compile_pattern(check) for check in job.checks] if is_measured else []
        self._pending = b""
        self._is_closed = False
        self.output = Excerpt() if is_kept else None
        self.matches = Excerpt()
        self.recent = b""
        self.ready_at: float | None = None
        self.until_at: float | None = None
        self.metric: str | None = None
        self.line_count = 0
        self.last_line_at = 0.0
        self.last_heard_at = 0.0

    def feed(self, data: bytes) -> None:
        if self._is_closed:
            return
        self.last_heard_at = time.monotonic()
        self.recent = (self.recent + data[-_RECENT_BYTES:])[-_RECENT_BYTES:]
        data = self._pending + data
        end = data.rfind(b"\n") + 1
        if len(data) - end > _MAX_PENDING_BYTES:
            end = len(data)
        self._pending = data[end:]
        if end:
            self._take(data[:end])
        # A prompt or a progress bar has no line end.
        if self._pending and not self._is_closed and (self._ready or self._until):
            self._watch(_searchable(self._pending[-_RECENT_BYTES:]))

    def close(self, is_complete: bool) -> None:
        """A run that was cut off may have written half a number, so its unfinished line is dropped."""
        if is_complete and self._pending and not self._is_closed:
            self._take(self._pending)
        elif self._pending and self.until_at is None:
            self._read_metric(_searchable(self._pending.rpartition(b"\r")[0]))
        self._is_closed = True

    def _watch(self, text: str) -> None:
        if self._ready and self._ready.search(text):
            self._ready, self.ready_at = None, time.monotonic()
        if self._until and self._until.search(text):
            self.until_at, self._is_closed = time.monotonic(), True

    def _take(self, lines: bytes) -> None:
        if self._ready or self._until or self._metric:
            text = _searchable(lines)
            self._watch(text)
            if self._until and self.until_at:
                lines = _through_first_match(lines, self._until)
                text = _searchable(lines)
            self._read_metric(text)
        self.line_count += lines.count(b"\n")
        self.last_line_at = time.monotonic()
        if self.output:
            self.output.add(lines)
        if self._checks:
            text = without_escapes(lines.decode(errors="backslashreplace"))
            text = _OVERWRITTEN.sub("", text).replace("\r", "") if "\r" in text else text
            found = sorted((match for check in self._checks for match in check.finditer(text)), key=re.Match.start)
            self.matches.add("".join(f"{_captured(match)}\n" for match in found).encode())

    def _read_metric(self, text: str) -> None:
        for match in self._metric.finditer(text) if self._metric else ():
            self.metric = match[match.lastindex or 0]


def _searchable(data: bytes) -> str:
    return without_escapes(data.decode(errors="backslashreplace")).replace("\r", "\n")


def _through_first_match(lines: bytes, pattern: re.Pattern[str]) -> bytes:
    end = 0
    for line in lines.split(b"\n"):
        end += len(line) + 1
        if pattern.search(_searchable(line)):
            break
    return lines[:end]


def _captured(match: re.Match[str]) -> str:
    return " ".join(group for group in match.groups() if group is not None) or match[0]
