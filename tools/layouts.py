"""Writes the Python for the memory that the C shares with it. Only the headers say how that memory is laid out.

`make tables` runs this. The offsets are the compiler's own, from its debugging information.
"""

import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from elftools.dwarf.die import DIE
from elftools.elf.elffile import ELFFile

CHECKOUT = Path(__file__).parents[1]
# Each module gets every constant, enum and struct of its headers.
MODULES = {
    "src/unspin/observe/layout.py": ("observer/layout.h",),
    "src/unspin/launch/counter_layout.py": ("base/stats.h", "base/stats_layout.h"),
}
_SCALARS = {"char": "c_char", "uint32_t": "c_uint32", "uint64_t": "c_uint64"}
_COMPILE = ("gcc", "-g", "-fno-eliminate-unused-debug-types", "-shared", "-nostdlib", "-D_GNU_SOURCE", "-xc", "-")


def module_for(headers: Sequence[str]) -> str:
    source = "".join((CHECKOUT / "native" / header).read_text() for header in headers)
    origin = " and ".join(f"native/{header}" for header in headers)
    # A header's constants have to be valid Python, but for the suffix of an unsigned number.
    constants = re.findall(r"(?m)^#define (\w+) (.+?)u? *(?://.*)?$", source)
    types = _compiled_types(headers)
    blocks = [
        f'"""Written by `make tables` from {origin}. Change the C, not this file."""\n',
        "import ctypes\nimport enum\n\n# fmt: off",
        *(f"{name} = {value}" for name, value in constants),
    ]
    for keyword, name in re.findall(r"(?m)^(enum|struct) (\w+) \{", source):
        lines = (_enum if keyword == "enum" else _struct)(types[name])
        blocks.append("\n\n" + "\n".join(lines))
    return "\n".join(blocks) + "\n"


def _compiled_types(headers: Sequence[str]) -> dict[str, DIE]:
    includes = "".join(f'#include "{header}"\n' for header in headers)
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "types.so")
        subprocess.run([*_COMPILE, f"-I{CHECKOUT}/native", "-o", library], input=includes, text=True, check=True)
        with library.open("rb") as file:
            (unit,) = ELFFile(file).get_dwarf_info().iter_CUs()
    kinds = ("DW_TAG_enumeration_type", "DW_TAG_structure_type")
    return {_name(entry): entry for entry in unit.iter_DIEs() if entry.tag in kinds}


def _enum(entry: DIE) -> Iterator[str]:
    yield f"class {_class_name(entry)}(enum.IntEnum):"
    yield from (f"    {_name(member)} = {_number(member, 'const_value')}" for member in entry.iter_children())


def _struct(entry: DIE) -> Iterator[str]:
    yield f"class {_class_name(entry)}(ctypes.Structure):\n    _fields_ = ("
    members = list(entry.iter_children())
    starts = [_number(member, "data_member_location") for member in members]
    for member, start, next_start in zip(members, starts, [*starts[1:], _number(entry, "byte_size")], strict=True):
        kind, size = _ctype(member)
        yield f'        ("{_name(member)}", {kind}),'
        # ctypes knows nothing of _Alignas.
        if gap := next_start - start - size:
            yield f'        ("_after_{_name(member)}", ctypes.c_char * {gap}),'
    yield "    )"


def _ctype(holder: DIE) -> tuple[str, int]:
    """The type of a member, a typedef or an array's items, and its size."""
    entry = holder.get_DIE_from_attribute("DW_AT_type")
    if scalar := _SCALARS.get(_name(entry)):
        while "DW_AT_byte_size" not in entry.attributes:
            entry = entry.get_DIE_from_attribute("DW_AT_type")
        return f"ctypes.{scalar}", _number(entry, "byte_size")
    if entry.tag == "DW_TAG_structure_type":
        return _class_name(entry), _number(entry, "byte_size")
    kind, size = _ctype(entry)
    for dimension in reversed(list(entry.iter_children())):
        length = _number(dimension, "upper_bound") + 1
        kind, size = f"{kind} * {length}", size * length
    return kind, size


def _name(entry: DIE) -> str:
    return entry.attributes["DW_AT_name"].value.decode() if "DW_AT_name" in entry.attributes else ""


def _class_name(entry: DIE) -> str:
    return _name(entry).removeprefix("shared_").title().replace("_", "")


def _number(entry: DIE, attribute: str) -> int:
    return int(entry.attributes[f"DW_AT_{attribute}"].value)


if __name__ == "__main__":
    for path, headers in MODULES.items():
        (CHECKOUT / path).write_text(module_for(headers))
