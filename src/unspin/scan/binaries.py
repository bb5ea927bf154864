"""Reads what an ELF, Mach-O or PE library is called and what it needs."""

import contextlib
import mmap
import struct
from collections.abc import Callable
from typing import NamedTuple

import lief

from unspin.record.environment import System
from unspin.scan import excerpts

# Smaller files are parsed whole.
EXCERPT_BYTES = 256 << 10
_LARGEST_SEARCH = 1 << 30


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
    lief.logging.disable()
    with open(path, "rb") as stream:
        magic = stream.read(4)
        if (reader := _READERS.get(magic) or _READERS.get(magic[:2])) is None:
            return None
        parse, excerpt = reader
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as file:
            content = None
            if len(file) > EXCERPT_BYTES:
                with contextlib.suppress(ValueError, OverflowError, struct.error):
                    content = excerpt(file)
            return parse(path, content or file[:])


def contains(path: str, marker: bytes) -> bool:
    with open(path, "rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as file:
        # Constants follow the code, so they are nearer the end.
        return file.rfind(marker, max(0, len(file) - _LARGEST_SEARCH)) >= 0


def _text(name: str | bytes) -> str:
    return name if isinstance(name, str) else name.decode(errors="replace")


def _parse_elf(path: str, content: bytes) -> Binary:
    config = lief.ELF.ParserConfig()
    config.parse_dyn_symbols = config.parse_symtab_symbols = config.parse_symbol_versions = False
    config.parse_relocations = config.parse_notes = config.parse_overlay = False
    elf = lief.ELF.parse(content, config)
    if elf is None or not len(elf.dynamic_entries):
        raise ValueError("not a whole ELF library")
    name, rpath, runpath, static_tls = "", "", "", 0
    for entry in elf.dynamic_entries:
        if isinstance(entry, lief.ELF.DynamicSharedObject):
            name = _text(entry.name)
        elif isinstance(entry, lief.ELF.DynamicEntryRpath):
            rpath = _text(entry.rpath)
        elif isinstance(entry, lief.ELF.DynamicEntryRunPath):
            runpath = _text(entry.runpath)
        elif isinstance(entry, lief.ELF.DynamicEntryFlags) and entry.has(entry.FLAG.STATIC_TLS):
            static_tls = sum(part.virtual_size for part in elf.segments if part.type == part.TYPE.TLS)
    search_paths = tuple(filter(None, (runpath or rpath).split(":")))
    return Binary(path, "linux", name, tuple(map(_text, elf.libraries)), search_paths, bool(runpath), static_tls)


def _parse_macho(path: str, content: bytes) -> Binary:
    slices = lief.MachO.parse(content, config=lief.MachO.ParserConfig.quick)
    macho = slices.at(0) if slices is not None else None
    if macho is None or not len(macho.libraries):
        raise ValueError("not a whole Mach-O library")
    own = [_text(library.name) for library in macho.libraries if library.command == library.TYPE.ID_DYLIB]
    needed = [_text(library.name) for library in macho.libraries if library.command != library.TYPE.ID_DYLIB]
    return Binary(path, "macos", "".join(own), tuple(needed), tuple(_text(rpath.path) for rpath in macho.rpaths))


def _parse_pe(path: str, content: bytes) -> Binary:
    config = lief.PE.ParserConfig()
    config.parse_exports = config.parse_reloc = config.parse_rsrc = config.parse_signature = False
    pe = lief.PE.parse(content, config)
    if pe is None or not len(pe.sections):
        raise ValueError("not a whole PE library")
    needed = [*(library.name for library in pe.imports), *(library.name for library in pe.delay_imports)]
    return Binary(path, "windows", "", tuple(_text(name).lower() for name in needed))


_READERS: dict[bytes, tuple[Callable[[str, bytes], Binary], Callable[[mmap.mmap], bytes]]] = {
    b"\x7fELF": (_parse_elf, excerpts.elf_excerpt),
    b"\xcf\xfa\xed\xfe": (_parse_macho, excerpts.macho_excerpt),
    b"\xca\xfe\xba\xbe": (_parse_macho, excerpts.macho_excerpt),
    b"MZ": (_parse_pe, excerpts.pe_excerpt),
}
