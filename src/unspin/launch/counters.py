"""The counters that the native runtime keeps for a whole process tree."""

import contextlib
import mmap
import os
import secrets
import struct
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

from unspin.errors import UnspinError

# The layout and order of native/base/stats.c and stats.h.
_LAYOUT = struct.Struct("=16s29Q8x" + "240s" * 16)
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
    regions_run_by_caller: int
    rescues: int
    threads_created: int
    processes: int
    passed_through: int
    pass_through_reasons: dict[str, int]
    pass_through_causes: list[str]


@contextlib.contextmanager
def shared_counters() -> Iterator[tuple[str, mmap.mmap]]:
    """The value for UNSPIN_STATS, and the memory. Only this user can open it."""
    with contextlib.ExitStack() as stack:
        try:
            # Reached through /proc, this needs no writable folder and cannot be left behind.
            descriptor = os.memfd_create("unspin-stats")
            stack.callback(os.close, descriptor)
            path = f"/proc/{os.readlink('/proc/self')}/fd/{descriptor}"
            os.chmod(path, 0o600)
        except (OSError, AttributeError):
            try:
                file = stack.enter_context(tempfile.NamedTemporaryFile(prefix="unspin-stats-"))
            except OSError as error:
                raise UnspinError(f"--stats needs /proc or a writable temporary folder: {error}") from None
            descriptor, path = file.fileno(), file.name
        token = secrets.token_hex(8)
        os.write(descriptor, token.encode().ljust(_LAYOUT.size, b"\0"))
        yield token + path, stack.enter_context(mmap.mmap(descriptor, _LAYOUT.size))


def read_counts(memory: mmap.mmap) -> Counts:
    _token, regions, by_caller, rescues, threads, processes, *rest = _LAYOUT.unpack(memory)
    reasons = {name: count for name, count in zip(_REASONS, rest, strict=False) if count}
    causes = {os.fsdecode(field.partition(b"\0")[0]) for field in rest if isinstance(field, bytes)} - {""}
    return Counts(regions, by_caller, rescues, threads, processes, sum(reasons.values()), reasons, sorted(causes))
