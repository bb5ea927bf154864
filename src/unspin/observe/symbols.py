"""Names region sites from their library's symbol table."""

import contextlib
import ctypes
import functools
import os
import re

from unspin.system.elf import Elf
from unspin.system.files import mapped
from unspin.words import as_text

_MAX_NAME_LENGTH = 200
# What compilers add to the name of a function for the body of its region, or for a specialised copy.
_SUFFIX = re.compile(rb"\.(?:_omp_fn|omp_outlined|extracted|constprop|isra|part|lto_priv|cold|llvm|localalias).*")
_CYTHON = re.compile(r"(?:__pyx_fuse(?:_\d+)+)?__pyx_p?f_(\d.*)")
_BRACKETS = re.compile(r"<[^<>]*>|\([^()]*\)|\[abi:\w+\]")
# In a mangled name, what comes before the function's own, or before that of a lambda's owner.
_BEFORE_NAME = re.compile(r"(?:^_Z|IZ+)N?K?(?:S\w?_)?")


def region_name(path: str, body: int, starter: int) -> str:
    """The function whose region has its body at one offset, and is started from the other. Empty if it is unknown."""
    with contextlib.suppress(OSError, ValueError):
        if body and os.path.isfile(path):
            with mapped(path) as image:
                elf = Elf(image)
                # clang's bodies may have no name of their own, and a stripped file keeps only its exports.
                name = _SUFFIX.sub(b"", elf.function_at(body)) or _SUFFIX.sub(b"", elf.function_around(starter))
                return plain_name(as_text(_demangle(name)))[:_MAX_NAME_LENGTH]
    return ""


def plain_name(name: str) -> str:
    """Without types and template arguments, and without Cython's encoding."""
    name = name.replace("(anonymous namespace)::", "")
    if cython := _CYTHON.match(name):
        return _cython_name(cython[1].partition("(")[0].partition("._omp")[0])
    if name.startswith("_Z"):  # newer than our C++ runtime
        parts, _ = _counted_names(name[list(_BEFORE_NAME.finditer(name))[-1].end() :], "")
        return "::".join(part for part in parts if not part.startswith("_GLOBAL__N")) or name
    # A generic loop, as PyTorch's, has the function that matters in a template argument: the owner of a lambda.
    bare, count = name.partition("::{lambda")[0], 1
    while count:
        bare, count = _BRACKETS.subn("", bare)
    return re.split(r"[< (]", bare.removesuffix(" const"))[-1] or name


def _cython_name(encoded: str) -> str:
    modules, function = _counted_names(encoded, "_")
    return ".".join([*modules, function.lstrip("0123456789")])


def _counted_names(encoded: str, separator: str) -> tuple[list[str], str]:
    """The names that each follow their length, and the rest."""
    names = []
    while (found := re.match(r"(\d+)(.+)", encoded)) and found[2][int(found[1]) :].startswith(separator):
        names.append(found[2][: int(found[1])])
        encoded = found[2][int(found[1]) + len(separator) :]
    return names, encoded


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
