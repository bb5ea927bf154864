"""The counters that the native runtime keeps for a whole process tree."""

import contextlib
import mmap
import os
import secrets
import struct
from collections.abc import Iterator
from typing import NamedTuple

from unspin.errors import UnspinError
from unspin.launch.openblas import Cure
from unspin.system.optional_calls import shared_file

# The layout and order of native/base/stats.c and stats.h.
_REGIONS = struct.Struct("=16s29Q8x" + "240s" * 16)
_OPENBLAS = struct.Struct("=Q8x" + "944s" * 13)
_SIZE = _REGIONS.size + _OPENBLAS.size
_REASONS = (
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
        token = secrets.token_hex(8)
        try:
            with open(descriptor, "wb", closefd=False) as counters:
                counters.write(token.encode().ljust(_SIZE, b"\0"))
        except OSError as error:
            raise UnspinError(f"cannot write the file of the runtime's counters: {error.strerror}") from None
        yield token + path, stack.enter_context(mmap.mmap(descriptor, _SIZE))


def read_counts(memory: mmap.mmap) -> Counts:
    _token, regions, folded, by_caller, rescues, threads, processes, *rest = _REGIONS.unpack_from(memory)
    reasons = {name: count for name, count in zip(_REASONS, rest, strict=False) if count}
    causes = _lines([field for field in rest if isinstance(field, bytes)])
    waits, *copies = _OPENBLAS.unpack_from(memory, _REGIONS.size)
    # A process that outlives the command may be half way through a line.
    fields = (line.split("\t", 2) for line in _lines(copies) if line.count("\t") >= 2)
    cures = sorted(Cure.from_native(path, int(loops), refusal) for loops, refusal, path in fields)
    passed = sum(reasons.values())
    return Counts(regions, folded, by_caller, rescues, threads, processes, passed, reasons, causes, cures, waits)


def _lines(fields: list[bytes]) -> list[str]:
    return sorted({os.fsdecode(field.partition(b"\0")[0]) for field in fields} - {""})
