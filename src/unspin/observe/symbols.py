"""Names region sites from their library's symbol table."""

import contextlib
import ctypes
import functools
import os

from unspin.system.elf import Elf
from unspin.system.files import mapped
from unspin.words import as_text

_MAX_NAME_LENGTH = 200


def function_at(path: str, offset: int) -> str:
    """Empty for a stripped or unreadable file."""
    with contextlib.suppress(OSError, ValueError):
        if offset and os.path.isfile(path):
            with mapped(path) as image:
                return as_text(_demangle(Elf(image).function_at(offset)))[:_MAX_NAME_LENGTH]
    return ""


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
