"""Keeps the start and the end of a stream of any length, and a digest of all of it."""

import hashlib
import os
from collections import deque

from unspin.experiments.results.model import Kind, Part, Results

HEAD_BYTES = 8 << 20
TAIL_BYTES = 256 << 10


class Excerpt:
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
        def part(kind: Kind, content: bytes | bytearray, is_cut: bool) -> Part:
            digest = hashlib.sha256(content).hexdigest()
            with open(path := os.path.join(folder, digest), "wb") as file:
                file.write(content)
            return Part(name, kind, digest, path, is_cut)

        tail = b"".join(self._tail)
        if not self._has_gap:
            return {name: part(kind, self._head + tail, open_ended)}
        # Cut at fixed sizes, so that equal streams give equal parts however they arrived.
        results = {name: part(kind, self._head[: self._head.rfind(b"\n", 0, HEAD_BYTES) + 1], True)}
        if not open_ended:
            results[f"end of {name}"] = part("log-end", tail[-TAIL_BYTES:].partition(b"\n")[2], True)
        results[f"all of {name}"] = Part(name, "unkept", self._digest.hexdigest(), open_ended=open_ended)
        return results
