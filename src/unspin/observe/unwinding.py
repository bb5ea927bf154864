"""Finds the size of a stack frame on x86-64, from the tables that a library keeps for exceptions (.eh_frame)."""

import bisect
import struct
from collections.abc import Callable, Iterator

from unspin.system.elf import Headers

_USUAL_ENCODINGS = b"\x01\x1b\x03\x3b"
_STACK_POINTER = 7
_MAX_ENTRY_BYTES = 1 << 14
# DWARF's call frame instructions. Those that concern other registers are skipped, with so many numbers.
_ADVANCE, _OFFSET, _RESTORE = 1, 2, 3  # in the two high bits
_LONG_ADVANCES = {2: 1, 3: 2, 4: 4}
_REMEMBER, _RECALL, _DEFINE, _DEFINE_REGISTER, _DEFINE_OFFSET = range(10, 15)
_SKIPPED = {0: 0, 5: 2, 6: 1, 7: 1, 8: 1, 9: 2, 0x11: 2, 0x2E: 1}

Reader = Callable[[int, int], bytes]


def frame_size(read: Reader, offset: int) -> int | None:
    """From the stack pointer to just past the return address, at this offset of a loaded library that `read` reads.

    None where the tables do not say, or measure the frame from another register.
    """
    try:
        entry = _entry_for(read, offset)
        length, _, start, size = struct.unpack("<IIiI", read(entry, 16))
        distance = offset - (entry + 8 + start)
        program = iter(read(entry + 16, min(max(length - 12, 0), _MAX_ENTRY_BYTES)))
        return _follow(program, distance) if 0 <= distance < size else None
    except (struct.error, LookupError, StopIteration, ValueError):
        return None


def _entry_for(read: Reader, offset: int) -> int:
    if (table := Headers(read).unwind_index()) is None:
        raise LookupError
    encodings, entries = struct.unpack("<4s4xI", read(table, 12))
    if encodings != _USUAL_ENCODINGS:
        raise LookupError

    def row(index: int) -> tuple[int, ...]:
        return struct.unpack("<ii", read(table + 12 + 8 * index, 8))

    return int(table + row(bisect.bisect_right(range(entries), offset - table, key=lambda at: row(at)[0]) - 1)[1])


def _follow(program: Iterator[int], distance: int) -> int | None:
    for _ in range(_number(program)):
        next(program)
    register, size, remembered = _STACK_POINTER, 8, []
    for code in program:
        if code >> 6 == _ADVANCE:
            distance -= code & 63
        elif code in _LONG_ADVANCES:
            distance -= int.from_bytes([next(program) for _ in range(_LONG_ADVANCES[code])], "little")
        elif code == _REMEMBER:
            remembered.append((register, size))
        elif code == _RECALL:
            register, size = remembered.pop()
        elif code in (_DEFINE, _DEFINE_REGISTER, _DEFINE_OFFSET):
            register = register if code == _DEFINE_OFFSET else _number(program)
            size = size if code == _DEFINE_REGISTER else _number(program)
        elif code >> 6 != _RESTORE:
            for _ in range(1 if code >> 6 == _OFFSET else _SKIPPED[code]):
                _number(program)
        if distance < 0:
            break
    return size if register == _STACK_POINTER else None


def _number(program: Iterator[int]) -> int:
    value = shift = 0
    while (byte := next(program)) & 0x80:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
    return value | byte << shift
