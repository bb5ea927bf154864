"""Reads what an ELF, Mach-O or PE library is called and what it needs.

LIEF parses the last two. It loads all of a file first, which takes seconds and gigabytes for PyTorch's libraries, so it
is given an excerpt of a large one.
"""

import contextlib
import struct
from collections.abc import Callable
from mmap import mmap
from typing import NamedTuple

from unspin.record.environment import System
from unspin.system import elf
from unspin.system.files import mapped

# Smaller files are parsed whole.
EXCERPT_BYTES = 256 << 10
_MACHO, _UNIVERSAL = b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"
_MACHO_HEADER_BYTES = 32
_PE_SECTION_BYTES = 40
_PE_EXECUTABLE = 0x20000000


class Binary(NamedTuple):
    path: str
    system: System
    name: str  # the soname or install name
    needed: tuple[str, ...]
    search_paths: tuple[str, ...] = ()
    library_path_wins: bool = False  # LD_LIBRARY_PATH comes after an RPATH but before a RUNPATH
    static_tls: int = 0


def read_binary(path: str) -> Binary | None:
    """None for another kind of file, such as a linker script. Raises OSError or ValueError for an unreadable one."""
    with open(path, "rb") as stream:
        magic = stream.read(4)
    if (read := _READERS.get(magic) or _READERS.get(magic[:2])) is None:
        return None
    with mapped(path) as file:
        return read(path, file)


def _text(name: str | bytes) -> str:
    return name if isinstance(name, str) else name.decode(errors="replace")


def _read_elf(path: str, file: mmap) -> Binary:
    found = elf.Elf(file).dynamic()
    search_paths = tuple(filter(None, _text(found.runpath or found.rpath).split(":")))
    needed = tuple(map(_text, found.needed))
    return Binary(path, "linux", _text(found.soname), needed, search_paths, bool(found.runpath), found.static_tls)


def _excerpt(file: mmap, cut: Callable[[mmap], bytes]) -> bytes:
    """All of a small file, and of one whose layout `cut` does not know."""
    if len(file) > EXCERPT_BYTES:
        with contextlib.suppress(ValueError, OverflowError, struct.error):
            return cut(file)
    return file[:]


def _read_macho(path: str, file: mmap) -> Binary:
    import lief

    lief.logging.disable()
    slices = lief.MachO.parse(_excerpt(file, _macho_excerpt), config=lief.MachO.ParserConfig.quick)
    macho = slices.at(0) if slices is not None else None
    if macho is None or not len(macho.libraries):
        raise ValueError("not a whole Mach-O library")
    own = [_text(library.name) for library in macho.libraries if library.command == library.TYPE.ID_DYLIB]
    needed = [_text(library.name) for library in macho.libraries if library.command != library.TYPE.ID_DYLIB]
    return Binary(path, "macos", "".join(own), tuple(needed), tuple(_text(rpath.path) for rpath in macho.rpaths))


def _read_pe(path: str, file: mmap) -> Binary:
    import lief

    lief.logging.disable()
    config = lief.PE.ParserConfig()
    config.parse_exports = config.parse_reloc = config.parse_rsrc = config.parse_signature = False
    pe = lief.PE.parse(_excerpt(file, _pe_excerpt), config)
    if pe is None or not len(pe.sections):
        raise ValueError("not a whole PE library")
    needed = [*(library.name for library in pe.imports), *(library.name for library in pe.delay_imports)]
    return Binary(path, "windows", "", tuple(_text(name).lower() for name in needed))


def _macho_excerpt(file: mmap) -> bytes:
    """The load commands about libraries, from the first architecture of a universal file."""
    start = struct.unpack_from(">I", file, 16)[0] if file[:4] == _UNIVERSAL else 0
    header = bytearray(file[start : start + _MACHO_HEADER_BYTES])
    if header[:4] != _MACHO:
        raise ValueError("not 64-bit little-endian")
    kept, position = [], start + _MACHO_HEADER_BYTES
    for _ in range(min(struct.unpack_from("<I", header, 16)[0], 0xFFFF)):
        command, size = struct.unpack_from("<HxxI", file, position)
        # Load, name, weak load, search path, re-export and upward load.
        if command in (0x0C, 0x0D, 0x18, 0x1C, 0x1F, 0x23) and size < 0xFFFF:
            kept.append(file[position : position + size])
        position += size
    struct.pack_into("<II", header, 16, len(kept), sum(map(len, kept)))
    return b"".join([header, *kept])


def _pe_excerpt(file: mmap) -> bytes:
    """The same file with its code sections emptied."""
    signature = struct.unpack_from("<I", file, 60)[0]
    count, optional_bytes = struct.unpack_from("<H12xH", file, signature + 6)
    table = signature + 24 + optional_bytes
    image = bytearray(file[: struct.unpack_from("<I", file, signature + 84)[0]])
    for entry in range(table, table + count * _PE_SECTION_BYTES, _PE_SECTION_BYTES):
        size, offset, flags = struct.unpack_from("<II12xI", image, entry + 16)
        size = 0 if flags & _PE_EXECUTABLE else size
        if len(image) + size > len(file):
            raise ValueError("sections overlap or are cut short")
        struct.pack_into("<II", image, entry + 16, size, len(image) if size else 0)
        image += file[offset : offset + size]
    return bytes(image)


_READERS = {elf.MAGIC: _read_elf, _MACHO: _read_macho, _UNIVERSAL: _read_macho, b"MZ": _read_pe}
