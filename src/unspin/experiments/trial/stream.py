"""Reads one stream of a program as it arrives, in bounded memory."""

import hashlib
import os
import re
import time
from collections import deque

from unspin.experiments.results.model import Kind, Part, Results
from unspin.experiments.results.nans import NanWatch
from unspin.experiments.results.tokens import without_escapes
from unspin.experiments.trial.job import Job, compile_pattern

HEAD_BYTES = 64 << 20
TAIL_BYTES = 256 << 10
_MAX_PENDING_BYTES = 1 << 20
_RECENT_BYTES = 4096
_OVERWRITTEN = re.compile(r"^.*\r(?=[^\r\n])", re.MULTILINE)


class Stream:
    """`is_measured` is false for a server's streams, whose client gives the results."""

    def __init__(self, job: Job, is_measured: bool, is_kept: bool = False) -> None:
        self._ready = compile_pattern(job.ready) if job.ready and not (job.load and is_measured) else None
        self._until = compile_pattern(job.until) if job.until and is_measured else None
        self._metrics = list(map(compile_pattern, job.metrics))
        self._checks = [compile_pattern(check) for check in job.checks] if is_measured else []
        self._pending = b""
        self._is_closed = False
        self.output = Excerpt() if is_kept else None
        self.matches = Excerpt()
        self.nans = NanWatch()
        self.recent = b""
        self.ready_at: float | None = None
        self.until_at: float | None = None
        self.metrics: dict[int, str] = {}  # the last match of each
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
        if not is_complete and not self._is_closed:
            self.nans.add(self._pending.rpartition(b"\r")[0])
        self._is_closed, self._pending = True, b""

    def _watch(self, text: str) -> None:
        if self._ready and self._ready.search(text):
            self._ready, self.ready_at = None, time.monotonic()
        if self._until and self._until.search(text):
            self.until_at, self._is_closed = time.monotonic(), True

    def _take(self, lines: bytes) -> None:
        if self._ready or self._until or self._metrics:
            text = _searchable(lines)
            self._watch(text)
            if self._until and self.until_at:
                lines = _through_first_match(lines, self._until)
                text = _searchable(lines)
            self._read_metric(text)
        self.line_count += lines.count(b"\n")
        self.last_line_at = time.monotonic()
        self.nans.add(lines)
        if self.output:
            self.output.add(lines)
        if self._checks:
            text = without_escapes(lines.decode(errors="backslashreplace"))
            text = _OVERWRITTEN.sub("", text).replace("\r", "") if "\r" in text else text
            found = sorted((match for check in self._checks for match in check.finditer(text)), key=re.Match.start)
            self.matches.add("".join(f"{_captured(match)}\n" for match in found).encode())

    def _read_metric(self, text: str) -> None:
        for index, pattern in enumerate(self._metrics):
            for match in pattern.finditer(text):
                self.metrics[index] = match[match.lastindex or 0]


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


class Excerpt:
    """The start and the end of a stream of any length, and a digest of all of it."""

    def __init__(self) -> None:
        self._digest = hashlib.sha256()
        self._head = bytearray()
        self._tail: deque[bytes] = deque()
        self._tail_bytes = 0
        self._has_gap = False

    def add(self, lines: bytes) -> None:
        self._digest.update(lines)
        if not self._tail and len(self._head) < HEAD_BYTES:
            self._head += lines
            return
        self._tail.append(lines)
        self._tail_bytes += len(lines)
        while self._tail_bytes - len(self._tail[0]) >= TAIL_BYTES:
            self._tail_bytes -= len(self._tail.popleft())
            self._has_gap = True

    @property
    def is_empty(self) -> bool:
        return not self._head

    def save(self, name: str, kind: Kind, folder: str, open_ended: bool) -> Results:
        def part(kind: Kind, content: bytearray | bytes, is_cut: bool) -> Part:
            digest = hashlib.sha256(content).hexdigest()
            with open(path := os.path.join(folder, digest), "wb") as file:
                file.write(content)
            return Part(name, kind, digest, path, is_cut)

        tail = b"".join(self._tail)
        if not self._has_gap:
            self._head += tail
            return {name: part(kind, self._head, open_ended)}
        # Cut at fixed sizes, so that equal streams give equal parts however they arrived.
        del self._head[self._head.rfind(b"\n", 0, HEAD_BYTES) + 1 :]
        results = {name: part(kind, self._head, True)}
        if not open_ended:
            results[f"end of {name}"] = part("log-end", tail[-TAIL_BYTES:].partition(b"\n")[2], True)
        results[f"all of {name}"] = Part(name, "unkept", self._digest.hexdigest(), open_ended=open_ended)
        return results
