"""The counters that the native runtime keeps for each process, and under --stats for a whole tree."""

import contextlib
import mmap
import os
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from unspin.errors import UnspinError
from unspin.launch.openblas import Cure
from unspin.system.optional_calls import shared_file

# The layout and order of native/base/stats.c and stats.h.
SIZE = 32768
_FORMAT = b"unspin2\0"
_HEADER = struct.Struct("=8sQ16s16x")
_CAUSES = struct.Struct("240s" * 16)
_COPIES = struct.Struct("944s" * 13)
_ROWS_START, _COLUMNS = 16384, 32
REASONS = (
    "disabled",
    "other-runtime",
    "unsupported-symbol",
    "bypassing-import",
    "unsupported-setting",
    "inside-passed-region",
    "unseen-loads",
)


class Counts(NamedTuple):
    regions: int
    regions_folded: int
    regions_run_by_caller: int
    rescues: int
    threads_created: int
    processes: int
    passed_through: int
    pass_through_reasons: dict[str, int]
    pass_through_causes: list[str]
    openblas: list[Cure]
    openblas_waits: int
    spin_seconds: float

    def to_dict(self) -> dict[str, object]:
        return self._asdict() | {"openblas": [cure.to_dict() for cure in self.openblas]}


@contextlib.contextmanager
def shared_counters() -> Iterator[tuple[str, mmap.mmap]]:
    """The value for UNSPIN_STATS, and the memory. Only this user can open it."""
    with contextlib.ExitStack() as stack:
        try:
            descriptor, path = stack.enter_context(shared_file("unspin-stats"))
        except OSError as error:
            raise UnspinError(f"--stats needs /proc or a writable temporary folder: {error}") from None
        token = os.urandom(8).hex()
        try:
            with open(descriptor, "wb", closefd=False) as counters:
                counters.write(_HEADER.pack(_FORMAT, 0, token.encode()).ljust(SIZE, b"\0"))
        except OSError as error:
            raise UnspinError(f"cannot write the file of the runtime's counters: {error.strerror}") from None
        yield token + path, stack.enter_context(mmap.mmap(descriptor, SIZE))


def owner_of(memory: bytes) -> int | None:
    """The PID, as it sees that itself, of the process that counts in this memory. None if it holds no counters."""
    return int(_HEADER.unpack_from(memory)[1]) if len(memory) == SIZE and memory.startswith(_FORMAT) else None


def find_in(data: bytes) -> bytes | None:
    """The counters among the runtime's other variables."""
    start = data.find(_FORMAT)
    return data[start : start + SIZE] if start >= 0 else None


def read_counts(*memories: mmap.mmap | bytes) -> Counts:
    """Their sum."""
    tables = [memoryview(memory[_ROWS_START:]).cast("Q") for memory in memories]
    columns = (sum(sum(table[column::_COLUMNS]) for table in tables) for column in range(_COLUMNS))
    regions, folded, by_caller, rescues, threads, processes, waits, spin_ns, *rest = columns
    reasons = {name: count for name, count in zip(REASONS, rest, strict=False) if count}
    causes = _lines([field for memory in memories for field in _CAUSES.unpack_from(memory, _HEADER.size)])
    copies = [field for memory in memories for field in _COPIES.unpack_from(memory, _HEADER.size + _CAUSES.size)]
    # A running process may be half way through a line.
    fields = (line.split("\t", 2) for line in _lines(copies) if line.count("\t") >= 2)
    cures = sorted(Cure.from_native(path, int(loops), refusal) for loops, refusal, path in fields)
    passed, spin = sum(reasons.values()), spin_ns / 1e9
    return Counts(regions, folded, by_caller, rescues, threads, processes, passed, reasons, causes, cures, waits, spin)


def _lines(fields: Sequence[bytes]) -> list[str]:
    return sorted({os.fsdecode(field.partition(b"\0")[0]) for field in fields} - {""})
