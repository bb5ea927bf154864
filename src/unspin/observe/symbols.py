"""Names region sites from their library's symbol table.

LIEF would take seconds to parse a library of PyTorch's size; finding a few addresses in the mapped table takes
milliseconds.
"""

import contextlib
import ctypes
import functools
import mmap
import os
import struct

from unspin.words import as_text

_MAX_NAME_LENGTH = 200
_SYMBOL = struct.Struct("=IBBHQQ")
_SECTION = struct.Struct("=IIQQQQIIQQ")
_SYMBOL_TABLES = (2, 11)  # SHT_SYMTAB, SHT_DYNSYM
_FUNCTION = 2


def function_at(path: str, offset: int) -> str:
    """Empty for a stripped or unreadable file."""
    with contextlib.suppress(OSError, ValueError, IndexError, OverflowError, struct.error):
        if offset and os.path.isfile(path):
            with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
                return as_text(_demangle(_find(image, offset)))[:_MAX_NAME_LENGTH]
    return ""


def _find(image: mmap.mmap, offset: int) -> bytes:
    if image[:5] != b"\x7fELF\x02":
        return b""
    (table,), (count,) = struct.unpack_from("=Q", image, 40), struct.unpack_from("=H", image, 60)
    sections = [_SECTION.unpack_from(image, table + index * _SECTION.size) for index in range(count)]
    address = struct.pack("=Q", offset)
    for _, kind, _, _, start, size, names_index, *_ in sections:
        position = start
        while kind in _SYMBOL_TABLES and (position := image.find(address, position + 1, start + size)) >= 0:
            if (position - start) % _SYMBOL.size != 8:
                continue
            name, info, *_ = _SYMBOL.unpack_from(image, position - 8)
            if info & 0xF == _FUNCTION:
                first = sections[names_index][4] + name
                return image[first : first + 4096].partition(b"\0")[0]
    return b""


@functools.cache
def _cpp_runtime() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libstdc++.so.6")
    except OSError:
        return None


def _demangle(name: bytes) -> bytes:
    library = _cpp_runtime() if name.startswith(b"_Z") else None
    if library is None:
        return name
    demangle = library["__cxa_demangle"]
    demangle.restype = ctypes.c_void_p
    result = demangle(name, None, None, None)
    if not result:
        return name
    text = ctypes.string_at(result)
    ctypes.CDLL(None).free(ctypes.c_void_p(result))
    return text
