"""The doctor's side of the shared memory.

It is an anonymous file that watched processes open through /proc, so nothing is left behind however we end.
Only the pages that were written take memory.
"""

import contextlib
import ctypes
import itertools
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
# The fields that add up time and calls.
_SUMS: dict[type, tuple[str, ...]] = {
    layout.Library: (
        *("short_lived", "creation_ns", "ended_cpu_ns", "ended_wait_ns"),
        *("idle_spin_ns", "worker_spin_ns", "caller_spin_ns", "jobs"),
    ),
    layout.Site: (
        *("calls", "finished", "parallel_calls", "duration_ns"),
        *("work_ns", "worker_ns", "caller_spin_ns", "tiny_calls"),
    ),
}


def _head_of(whole: type[ctypes.Structure], first_table: str) -> type[ctypes.Structure]:
    """The same without its large tables, which are too much to read at every look."""
    fields = list(itertools.takewhile(lambda field: field[0] != first_table, whole._fields_))
    return type(f"{whole.__name__}Head", (ctypes.Structure,), {"_fields_": fields})


_HeaderHead, _SlotHead = _head_of(layout.Header, "births"), _head_of(layout.Slot, "texts")


class SharedMemory:
    def __init__(self) -> None:
        header = _HeaderHead(magic=layout.LAYOUT_MAGIC, slot_size=ctypes.sizeof(layout.Slot))
        _fill(header, layout.Header.library_words, _library_words())
        others = (
            name for name in (*KNOWN_NAMES, *OBSTACLE_PREFIXES) if not any(word in name for word in _VARIABLE_WORDS)
        )
        _fill(header, layout.Header.variable_words, (*_VARIABLE_WORDS, *others))
        with contextlib.ExitStack() as stack:
            self._file, self.path = stack.enter_context(shared_file(MEMORY_NAME))
            os.ftruncate(self._file, layout.HEADER_BYTES + layout.MAX_SLOTS * layout.SLOT_BYTES)
            os.pwrite(self._file, bytes(header), 0)
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()

    def header(self) -> ctypes.Structure:
        return _HeaderHead.from_buffer_copy(self.read(0, ctypes.sizeof(_HeaderHead)))

    def read(self, offset: int, size: int) -> bytes:
        return os.pread(self._file, size, offset)

    def endings(self, after: int) -> list[layout.Ending]:
        """Those that are numbered higher, and have not been overwritten."""
        ring = layout.Ending * layout.MAX_ENDINGS
        entries = ring.from_buffer_copy(self.read(layout.Header.endings.offset, ctypes.sizeof(ring)))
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
        self._before: dict[type, list[Any]] = {}
        self.refresh()

    def refresh(self) -> None:
        self.head = _SlotHead.from_buffer_copy(self._memory.read(_offset_of(self.index), ctypes.sizeof(_SlotHead)))

    def restart(self) -> None:
        """From now on, the sums of times and calls leave out what they hold now."""
        libraries, sites = self.libraries(), self._all_sites()
        for site in sites:
            site.calls = site.finished  # a call that is under way counts later
        self._before = {layout.Library: libraries, layout.Site: sites}

    def text(self, offset: int) -> str:
        size = min(layout.TEXT_BYTES - offset, 4096) if offset else 0
        data = self._memory.read(_offset_of(self.index) + layout.Slot.texts.offset + offset, size) if size > 0 else b""
        return as_text(data.partition(b"\0")[0])

    def items(self, offset: int) -> list[str]:
        text = self.text(offset)
        return text.removesuffix(layout.ITEM_END).split(layout.ITEM_END) if text else []

    def libraries(self) -> list[layout.Library]:
        return self._entries(layout.Library, layout.Slot.libraries, self.head.library_count)

    def threads(self) -> list[layout.Thread]:
        entries = self._entries(layout.Thread, layout.Slot.threads, self.head.thread_high_water)
        return [entry for entry in entries if 0 < entry.tid < 2**31]

    def events(self) -> list[layout.Event]:
        entries = self._entries(layout.Event, layout.Slot.events, self.head.event_count)
        return [entry for entry in entries if 0 < entry.kind < layout.EventKind.EVENT_KINDS]

    def sites(self) -> list[layout.Site]:
        return [entry for entry in self._all_sites() if entry.calls or entry.short_calls]

    def _all_sites(self) -> list[layout.Site]:
        return self._entries(layout.Site, layout.Slot.sites, self.head.site_count)

    def _entries(self, kind: type[_Entry], table: Any, count: int) -> list[_Entry]:
        """The first entries of a table, which is a field of the slot."""
        size = ctypes.sizeof(kind)
        data = self._memory.read(_offset_of(self.index) + table.offset, min(size * count, table.size))
        entries = [kind.from_buffer_copy(data, start) for start in range(0, len(data), size)]
        for entry, before in zip(entries, self._before.get(kind, ()), strict=False):
            for name in _SUMS[kind]:
                setattr(entry, name, max(0, getattr(entry, name) - getattr(before, name)))
        return entries


def _offset_of(index: int) -> int:
    return layout.HEADER_BYTES + index * layout.SLOT_BYTES


def _fill(header: ctypes.Structure, field: Any, words: Iterable[str]) -> None:
    data = "".join(f"{word}\0" for word in sorted(set(words))).encode() + b"\0"
    # Assigning to the field would stop at the first zero.
    (ctypes.c_char * field.size).from_buffer(header, field.offset).raw = data


def _library_words() -> list[str]:
    patterns = (pattern for pool in POOLS.values() for pattern in pool.linux)
    return [native.RUNTIME, "malloc", *(max(pattern.split("*"), key=len) for pattern in patterns)]
