"""The one reader of ELF in Python: a file's headers, dynamic table and symbols, in place.

No library can do this job. `unspin run` reads a program's header before it starts, where even importing struct would
show, and the copy that `unspin install` makes looks up symbols with the standard library alone. Also, only the bytes
that answer a question are touched here, while LIEF loads a whole file and pyelftools decodes every symbol.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mmap import mmap

MAGIC = b"\x7fELF"
_PT_LOAD, _PT_DYNAMIC, _PT_INTERP, _PT_TLS, _PT_GNU_EH_FRAME = 1, 2, 3, 7, 0x6474E550
_DT_NEEDED, _DT_STRTAB, _DT_SONAME, _DT_RPATH, _DT_RUNPATH, _DT_FLAGS = 1, 5, 14, 15, 29, 30
_DF_STATIC_TLS = 0x10
_SHT_SYMTAB, _SHT_DYNSYM = 2, 11
_STT_FUNC = 2
_MAX_STRING_BYTES = 1 << 16
_MAX_DYNAMIC_ENTRIES = 1 << 16


class Dynamic:
    """What a library tells the loader."""

    soname = b""
    needed: tuple[bytes, ...] = ()
    rpath = b""
    runpath = b""
    static_tls = 0  # bytes


class Headers:
    """Of either word size and byte order. A damaged file, or too little of one, raises ValueError.

    `read` takes an offset and a size, so the headers may as well be those of a library in another process's memory.
    """

    def __init__(self, read: Callable[[int, int], bytes]) -> None:
        start = read(0, 64)
        if len(start) < 64 or start[:4] != MAGIC or start[4] not in (1, 2):
            raise ValueError("not an ELF file")
        self._read = read
        self._word = 4 * start[4]
        self._is_little_endian = start[5] == 1
        self.architecture = start[4:6] + start[18:20]

    def unwind_index(self) -> int | None:
        """The address of the index to the tables for exceptions (.eh_frame_hdr)."""
        return next((address for _, address, *_ in self._segments(_PT_GNU_EH_FRAME)), None)

    def _number(self, offset: int, size: int) -> int:
        if len(data := self._read(offset, size)) < size:
            raise ValueError("not a whole ELF file")
        return int.from_bytes(data, "little" if self._is_little_endian else "big")

    def _words(self, start: int, index: int) -> int:
        """The word at this index. Counted so, most fields have the same place in 32-bit and 64-bit files."""
        return self._number(start + index * self._word, self._word)

    def _headers(self, of_sections: bool) -> range:
        """Where each program header, or each section header, starts."""
        start, sizes = self._words(24, 1 + of_sections), 30 + 3 * self._word + 4 * of_sections
        size, count = self._number(sizes, 2), self._number(sizes + 2, 2)
        return range(start, start + size * count, size or 1)

    def _segments(self, kind: int) -> Iterator[tuple[int, ...]]:
        """The offset, address, size in the file and size in memory of each."""
        for header in self._headers(of_sections=False):
            if self._number(header, 4) == kind:
                yield tuple(self._words(header, index) for index in (1, 2, 4, 5))


class Elf(Headers):
    """A file's bytes."""

    def __init__(self, image: "bytes | mmap") -> None:
        super().__init__(lambda offset, size: image[offset : offset + size])
        self._image = image

    def interpreter(self) -> bytes | None:
        """The path of the loader, or None for a static program. Empty if it lies beyond the image."""
        return next((self._string(offset) for offset, *_ in self._segments(_PT_INTERP)), None)

    def dynamic(self) -> Dynamic:
        entries = list(self._dynamic_entries())
        tags = dict(entries)
        strings = self._offset_of(tags.get(_DT_STRTAB, -1))

        def texts(wanted: int) -> list[bytes]:
            return [self._string(strings + value) for tag, value in entries if tag == wanted]

        found = Dynamic()
        found.needed = tuple(texts(_DT_NEEDED))
        found.soname = b"".join(texts(_DT_SONAME)[-1:])
        found.rpath, found.runpath = b":".join(texts(_DT_RPATH)), b":".join(texts(_DT_RUNPATH))
        if tags.get(_DT_FLAGS, 0) & _DF_STATIC_TLS:
            found.static_tls = sum(memory_size for *_, memory_size in self._segments(_PT_TLS))
        return found

    def function_at(self, address: int) -> bytes:
        """The name of the function that starts there, or empty where the file was stripped of it."""
        for table, strings in self._symbol_tables():
            for entry in self._symbols_with(table, self._word, self._encode(address, self._word)):
                if self._number(entry + (4 if self._word == 8 else 12), 1) & 0xF == _STT_FUNC:
                    return self._string(strings.start + self._number(entry, 4))
        return b""

    def function_around(self, address: int) -> bytes:
        """The name of the function that holds this address, in a 64-bit file. Slow: it decodes every symbol."""
        import struct

        layout = struct.Struct(f"{'<' if self._is_little_endian else '>'}IB3xQQ")
        for table, strings in self._symbol_tables() if self._word == 8 and address else ():
            entries = self._image[table.start : table.stop - len(table) % layout.size]
            for name, kind, start, size in layout.iter_unpack(entries):
                if start < address <= start + size and kind & 0xF == _STT_FUNC:
                    return self._string(strings.start + name)
        return b""

    def symbol(self, name: str) -> tuple[int, int] | None:
        """The address and size of a symbol that the file defines, exported or not."""
        for table, strings in self._symbol_tables():
            # Any occurrence may be the one, since a name can share the end of a longer one.
            for position in self._occurrences(name.encode() + b"\0", strings):
                for entry in self._symbols_with(table, 0, self._encode(position - strings.start, 4)):
                    if address := self._words(entry, 1):
                        return address, self._words(entry, 2)
        return None

    def _encode(self, number: int, size: int) -> bytes:
        if not 0 <= number < 1 << 8 * size:
            raise ValueError("out of range for this ELF file")
        return number.to_bytes(size, "little" if self._is_little_endian else "big")

    def _string(self, offset: int) -> bytes:
        offset = min(offset, len(self._image))
        end = self._image.find(b"\0", offset, offset + _MAX_STRING_BYTES)
        return self._image[offset : max(offset, end)]

    def _offset_of(self, address: int) -> int:
        for offset, start, size, _ in self._segments(_PT_LOAD):
            if 0 <= address - start < size and offset + address - start < len(self._image):
                return offset + address - start
        raise ValueError("not a whole ELF library")

    def _dynamic_entries(self) -> Iterator[tuple[int, int]]:
        offset, _, size, _ = next(self._segments(_PT_DYNAMIC), (0, 0, 0, 0))
        for entry in range(offset, offset + size, 2 * self._word)[:_MAX_DYNAMIC_ENTRIES]:
            if not (tag := self._words(entry, 0)):
                return
            yield tag, self._words(entry, 1)

    def _symbol_tables(self) -> Iterator[tuple[range, range]]:
        """The bytes of each table, and of its names."""

        def extent(header: int) -> range:
            start = self._words(header + 8, 2)
            return range(min(start, len(self._image)), min(start + self._words(header + 8, 3), len(self._image)))

        headers = self._headers(of_sections=True)
        for header in headers:
            if self._number(header + 4, 4) in (_SHT_SYMTAB, _SHT_DYNSYM):
                link = self._number(header + 8 + 4 * self._word, 4)
                yield extent(header), extent(headers.start + link * headers.step)

    def _symbols_with(self, table: range, field: int, value: bytes) -> Iterator[int]:
        """Searching the bytes is far quicker than decoding every entry."""
        entries = (position - field for position in self._occurrences(value, table))
        return (entry for entry in entries if (entry - table.start) % (8 + 2 * self._word) == 0)

    def _occurrences(self, value: bytes, within: range) -> Iterator[int]:
        position = within.start - 1
        while (position := self._image.find(value, position + 1, within.stop)) >= 0:
            yield position
