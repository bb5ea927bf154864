"""The doctor's side of the shared memory.

It is an anonymous file that watched processes open through /proc, so nothing is left behind however we end.
Only the pages that were written take memory.
"""

import contextlib
import ctypes
import os
from collections.abc import Iterable
from typing import Any, TypeVar

from unspin import native
from unspin.catalog import POOLS
from unspin.observe import layout
from unspin.record.variables import KNOWN_NAMES, OBSTACLE_PREFIXES
from unspin.system.optional_calls import clear_pages, shared_file
from unspin.words import as_text

VARIABLE = "UNSPIN_OBSERVE"
MEMORY_NAME = "unspin-counters"
_Entry = TypeVar("_Entry", bound=ctypes.Structure)
# Wide enough for typos. What they catch is filtered again before it enters a record.
_VARIABLE_WORDS = ("THREAD", "thread", "OMP_", "omp_", "KMP_", "MKL_", "BLAS", "BLIS_")


class SharedMemory:
    def __init__(self) -> None:
        header = layout.Header(magic=layout.MAGIC, slot_size=layout.SLOT_SIZE)
        _fill(header.library_words, _library_words())
        others = (
            name for name in (*KNOWN_NAMES, *OBSTACLE_PREFIXES) if not any(word in name for word in _VARIABLE_WORDS)
        )
        _fill(header.variable_words, (*_VARIABLE_WORDS, *others))
        with contextlib.ExitStack() as stack:
            self._file, self.path = stack.enter_context(shared_file(MEMORY_NAME))
            os.ftruncate(self._file, layout.HEADER_BYTES + layout.MAX_SLOTS * layout.SLOT_BYTES)
            os.pwrite(self._file, bytes(header), 0)
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()

    def header(self) -> layout.Header:
        return layout.Header.from_buffer_copy(self.read(0, ctypes.sizeof(layout.Header)))

    def read(self, offset: int, size: int) -> bytes:
        return os.pread(self._file, size, offset)

    def endings(self, after: int) -> list[layout.Ending]:
        """Those that are numbered higher, and have not been overwritten."""
        ring = layout.Ending * layout.MAX_ENDINGS
        entries = ring.from_buffer_copy(self.read(layout.ENDINGS_AT, ctypes.sizeof(ring)))
        return sorted((entry for entry in entries if entry.number > after), key=lambda entry: entry.number)

    def free(self, index: int) -> None:
        """Gives a slot's pages back and lets another process claim it."""
        clear_pages(self._file, _offset_of(index), layout.SLOT_BYTES)
        os.pwrite(self._file, bytes(4), layout.Header.owners.offset + 4 * index)


class Slot:
    """One process's counters, as of the last `refresh`. The process may have written anything, so sizes are capped."""

    def __init__(self, memory: SharedMemory, index: int) -> None:
        self._memory = memory
        self.index = index
        self._before: dict[tuple[int, int], Any] = {}
        self.refresh()

    def refresh(self) -> None:
        self.head = self._entries(layout.SlotHead, 0, 1)[0]

    def restart(self) -> None:
        """From now on, the sums of times and calls leave out what they hold now."""
        tables: dict[int, list[Any]] = {layout.LIBRARIES_AT: self.libraries(), layout.SITES_AT: self._all_sites()}
        self._before = {(at, index): entry for at, table in tables.items() for index, entry in enumerate(table)}
        for (at, _), entry in self._before.items():
            if at == layout.SITES_AT:
                entry.calls = entry.finished  # a call that is under way counts later

    def text(self, offset: int) -> str:
        size = min(layout.TEXT_BYTES - offset, 4096) if offset else 0
        data = self._memory.read(_offset_of(self.index) + layout.TEXTS_AT + offset, size) if size > 0 else b""
        return as_text(data.partition(b"\0")[0])

    def items(self, offset: int) -> list[str]:
        text = self.text(offset)
        return text.removesuffix(layout.ITEM_END).split(layout.ITEM_END) if text else []

    def libraries(self) -> list[layout.Library]:
        return self._entries(layout.Library, layout.LIBRARIES_AT, min(self.head.library_count, layout.MAX_LIBRARIES))

    def threads(self) -> list[layout.Thread]:
        entries = self._entries(layout.Thread, layout.THREADS_AT, min(self.head.thread_high_water, layout.MAX_THREADS))
        return [entry for entry in entries if 0 < entry.tid < 2**31]

    def events(self) -> list[layout.Event]:
        entries = self._entries(layout.Event, layout.EVENTS_AT, min(self.head.event_count, layout.MAX_EVENTS))
        return [entry for entry in entries if 0 < entry.kind < len(layout.EVENT_KINDS)]

    def sites(self) -> list[layout.Site]:
        return [entry for entry in self._all_sites() if entry.calls or entry.short_calls]

    def _all_sites(self) -> list[layout.Site]:
        return self._entries(layout.Site, layout.SITES_AT, min(self.head.site_count, layout.MAX_SITES))

    def _entries(self, kind: type[_Entry], offset: int, count: int) -> list[_Entry]:
        size = ctypes.sizeof(kind)
        data = self._memory.read(_offset_of(self.index) + offset, size * count)
        entries = [kind.from_buffer_copy(data, start) for start in range(0, len(data), size)]
        for index, entry in enumerate(entries if self._before else ()):
            if (before := self._before.get((offset, index))) is not None:
                for name in layout.SUMS[kind]:
                    setattr(entry, name, max(0, getattr(entry, name) - getattr(before, name)))
        return entries


def _offset_of(index: int) -> int:
    return layout.HEADER_BYTES + index * layout.SLOT_BYTES


def _fill(field: "ctypes.Array[ctypes.c_uint8]", words: Iterable[str]) -> None:
    data = "".join(f"{word}\0" for word in sorted(set(words))).encode() + b"\0"
    field[: len(data)] = list(data)


def _library_words() -> list[str]:
    patterns = (pattern for pool in POOLS.values() for pattern in pool.linux)
    return [native.RUNTIME, "malloc", *(max(pattern.split("*"), key=len) for pattern in patterns)]
