"""Cuts a large library down to the parts that say what it links to.

LIEF loads all of a file before it parses any, which takes seconds and gigabytes for PyTorch's libraries.
Each function raises ValueError or struct.error for a layout that it cannot cut.
"""

import struct
from mmap import mmap
from typing import NamedTuple

_ELF_HEADER_BYTES = 64
_PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")
_PT_LOAD, _PT_DYNAMIC, _PT_TLS = 1, 2, 7
_DT_STRTAB, _DT_STRSZ = 5, 10
_MACHO_HEADER_BYTES = 32
_PE_SECTION_BYTES = 40
_PE_EXECUTABLE = 0x20000000


class _Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical_address: int
    size: int
    memory_size: int
    alignment: int


def elf_excerpt(file: mmap) -> bytes:
    """An ELF file that holds only the dynamic table, its strings, and the size of the thread-local storage."""
    if file[4:6] != b"\x02\x01":
        raise ValueError("not 64-bit little-endian")
    table, count = struct.unpack_from("<Q16xH", file, 32)
    segments = [_Segment(*_PROGRAM_HEADER.unpack_from(file, table + n * _PROGRAM_HEADER.size)) for n in range(count)]
    (dynamic,) = (segment for segment in segments if segment.type == _PT_DYNAMIC)
    entries = file[dynamic.offset : dynamic.offset + dynamic.size]
    tags = dict(struct.iter_unpack("<QQ", entries))
    address, size = tags.get(_DT_STRTAB, -1), tags.get(_DT_STRSZ, 0)
    (load,) = (part for part in segments if part.type == _PT_LOAD and 0 <= address - part.address < part.size)
    strings_offset = load.offset + address - load.address

    kept = [segment._replace(offset=0, size=0) for segment in segments if segment.type == _PT_TLS]
    start = _ELF_HEADER_BYTES + (len(kept) + 2) * _PROGRAM_HEADER.size
    kept.append(dynamic._replace(offset=start))
    kept.append(load._replace(offset=start + len(entries), address=address, size=size, memory_size=size))
    header = bytearray(file[:_ELF_HEADER_BYTES])
    struct.pack_into("<QQ", header, 32, _ELF_HEADER_BYTES, 0)
    struct.pack_into("<HHHH", header, 56, len(kept), 0, 0, 0)
    headers = (_PROGRAM_HEADER.pack(*segment) for segment in kept)
    return b"".join([header, *headers, entries, file[strings_offset : strings_offset + size]])


def macho_excerpt(file: mmap) -> bytes:
    """The load commands about libraries, from the first architecture of a universal file."""
    start = struct.unpack_from(">I", file, 16)[0] if file[:4] == b"\xca\xfe\xba\xbe" else 0
    header = bytearray(file[start : start + _MACHO_HEADER_BYTES])
    if header[:4] != b"\xcf\xfa\xed\xfe":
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


def pe_excerpt(file: mmap) -> bytes:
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
