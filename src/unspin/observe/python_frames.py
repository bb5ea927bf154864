"""Reads the Python stack of another process's sleeping thread, without stopping it.

CPython keeps each thread's state among that thread's pthread values, so no symbol is needed. Every candidate is tried
with every layout, and only a chain of real code objects passes.
"""

from collections.abc import Callable, Iterable, Iterator

from unspin.catalog import cpython
from unspin.catalog.cpython import FrameLayout
from unspin.words import as_text

_LAYOUTS = tuple(dict.fromkeys(cpython.FRAME_LAYOUTS.values()))
_MAX_FRAMES = 100
_MAX_NAME_LENGTH = 512
_MAX_TABLE_BYTES = 1 << 20
_LOWEST_ADDRESS = 1 << 16


class PythonFrames:
    def __init__(self, read: Callable[[int, int], bytes]) -> None:
        """`read` takes an address and a size, and gives nothing for memory that is not there."""
        self._read = read

    def stack(self, candidates: Iterable[int]) -> list[tuple[str, int]]:
        """Files and lines, the innermost first. Empty for a thread that runs no Python, and for other versions."""
        states = (state for state in candidates if state >= _LOWEST_ADDRESS and not state % 8)
        stacks = (list(self._walk(state, layout)) for state in states for layout in _LAYOUTS)
        return next(filter(None, stacks), [])

    def _number(self, address: int, size: int = 8) -> int:
        return int.from_bytes(self._read(address, size), "little") if address >= _LOWEST_ADDRESS else 0

    def _walk(self, state: int, layout: FrameLayout) -> Iterator[tuple[str, int]]:
        frame = self._number(state + layout.top)
        if layout.top_within >= 0:
            frame = self._number(frame + layout.top_within)
        for depth in range(_MAX_FRAMES):
            code = self._number(frame + layout.code) & ~cpython.CODE_TAGS
            kind = self._number(code + cpython.OBJECT_TYPE)
            if kind and self._read(self._number(kind + cpython.TYPE_NAME), 5) == b"code\0":
                unit = (
                    self._number(frame + cpython.FRAME_INSTRUCTION) - code - self._number(kind + cpython.TYPE_SIZE)
                ) // 2
                if not -1 <= unit <= self._number(code + cpython.OBJECT_LENGTH):
                    return
                yield self._string(self._number(code + cpython.CODE_FILE_NAME), layout), self._line(code, unit, layout)
            elif not depth:
                return  # later ones that hold no code only mark an entry into the interpreter
            if not (frame := self._number(frame + layout.previous)):
                return

    def _string(self, string: int, layout: FrameLayout) -> str:
        length, state = (
            min(self._number(string + cpython.OBJECT_LENGTH), _MAX_NAME_LENGTH),
            self._number(string + cpython.STRING_STATE),
        )
        width = state >> 2 & 7
        start = layout.ascii_data + (0 if state & cpython.IS_ASCII else 24 if layout.ascii_data == 48 else 16)
        encoding = {2: "utf-16-le", 4: "utf-32-le"}.get(width, "latin-1")
        return as_text(self._read(string + start, length * width).decode(encoding, "replace"))

    def _line(self, code: int, unit: int, layout: FrameLayout) -> int:
        table = self._number(code + cpython.CODE_LINE_TABLE)
        data = self._read(
            table + cpython.BYTES_DATA, min(self._number(table + cpython.OBJECT_LENGTH), _MAX_TABLE_BYTES)
        )
        return line_at(data, self._number(code + layout.first_line, 4), unit)


def line_at(table: bytes, line: int, unit: int) -> int:
    """Follows a code object's table of locations (InternalDocs/code_objects.md in CPython) from its first line."""
    for index, byte in enumerate(table):
        if not byte & 0x80:
            continue  # an entry starts with the only byte that has this bit
        if unit < 0:
            break
        form = byte >> 3 & 15
        if form in (13, 14):
            line += _signed_number(table[index + 1 : index + 6])
        elif form in (11, 12):
            line += form - 10
        unit -= (byte & 7) + 1
    return max(line, 0)


def _signed_number(data: bytes) -> int:
    value = 0
    for position, byte in enumerate(data):
        value |= (byte & 63) << 6 * position
        if not byte & 64:
            break
    return -(value >> 1) if value & 1 else value >> 1
