"""The counters that the native runtime keeps for each process, and under --stats for a whole tree."""

import contextlib
import ctypes
import mmap
import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from unspin.errors import UnspinError
from unspin.launch.counter_layout import FORMAT, Counter, Counters
from unspin.launch.openblas import Cure
from unspin.system.optional_calls import shared_file

SIZE = ctypes.sizeof(Counters)
_FORMAT = FORMAT.encode() + b"\0"
REASONS = {
    counter.name.removeprefix("PASS_").lower().replace("_", "-"): counter
    for counter in Counter
    if counter.name.startswith("PASS_")
}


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
        token = os.urandom(Counters.token.size // 2).hex()
        try:
            with open(descriptor, "wb", closefd=False) as counters:
                counters.write(bytes(Counters(format=_FORMAT, token=token.encode())))
        except OSError as error:
            raise UnspinError(f"cannot write the file of the runtime's counters: {error.strerror}") from None
        yield token + path, stack.enter_context(mmap.mmap(descriptor, SIZE))


def owner_of(memory: bytes) -> int | None:
    """The PID, as it sees that itself, of the process that counts in this memory. None if it holds no counters."""
    return int(Counters.from_buffer_copy(memory).pid) if len(memory) == SIZE and memory.startswith(_FORMAT) else None


def find_in(data: bytes) -> bytes | None:
    """The counters among the runtime's other variables."""
    start = data.find(_FORMAT)
    return data[start : start + SIZE] if start >= 0 else None


def read_counts(*memories: mmap.mmap | bytes) -> Counts:
    """Their sum."""
    tables = [Counters.from_buffer_copy(memory) for memory in memories]
    rows = [row[:] for table in tables for row in (*table.owned, *table.shared)]

    def total(counter: Counter) -> int:
        return sum(row[counter] for row in rows)

    reasons = {name: count for name, counter in REASONS.items() if (count := total(counter))}
    copies = _lines(field.value for table in tables for field in table.copies)
    # A running process may be half way through a line.
    fields = (line.split("\t", 2) for line in copies if line.count("\t") >= 2)
    return Counts(
        regions=total(Counter.COUNT_REGIONS),
        regions_folded=total(Counter.COUNT_REGIONS_FOLDED),
        regions_run_by_caller=total(Counter.COUNT_REGIONS_RUN_BY_CALLER),
        rescues=total(Counter.COUNT_RESCUES),
        threads_created=total(Counter.COUNT_THREADS_CREATED),
        processes=total(Counter.COUNT_PROCESSES),
        passed_through=sum(reasons.values()),
        pass_through_reasons=reasons,
        pass_through_causes=_lines(field.value for table in tables for field in table.causes),
        openblas=sorted(Cure.from_native(path, int(loops), refusal) for loops, refusal, path in fields),
        openblas_waits=total(Counter.COUNT_OPENBLAS_WAITS),
        spin_seconds=total(Counter.COUNT_SPIN_NS) / 1e9,
    )


def _lines(fields: Iterable[bytes]) -> list[str]:
    return sorted(set(map(os.fsdecode, fields)) - {""})
