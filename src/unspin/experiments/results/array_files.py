"""Reads the arrays of .npy, .npz and safetensors files a block at a time. Nothing is ever unpickled."""

import ast
import contextlib
import json
import math
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

from unspin.experiments.results.model import Part

BLOCK_VALUES = 1 << 16
_MAX_NPY_HEADER_BYTES = 1 << 16
_MAX_SAFETENSORS_HEADER_BYTES = 32 << 20
_BFLOAT = "bfloat16"
# By .npy's name for a type; safetensors counts bits and not bytes.
_NPY_CODES = {"f2": "e", "f4": "f", "f8": "d", "c8": "f", "c16": "d", "b1": "B"} | {
    f"{'u' if code.isupper() else 'i'}{struct.calcsize(f'<{code}')}": code for code in "bhiqBHIQ"
}
_SAFETENSORS_CODES = {"BF16": _BFLOAT, "BOOL": "B"} | {
    f"{name[0].upper()}{8 * int(name[1:])}": code for name, code in _NPY_CODES.items() if name[0] in "fiu"
}
_EPSILONS = {"e": 2.0**-10, _BFLOAT: 2.0**-7, "f": 2.0**-23, "d": 2.0**-52}

# What a damaged file raises, in the standard library's readers or in ours.
DAMAGE = (
    *(ValueError, SyntaxError, TypeError, KeyError, AttributeError, EOFError, RuntimeError),
    *(struct.error, zipfile.BadZipFile, zlib.error),
)


class Layout(NamedTuple):
    type_name: str
    shape: tuple[int, ...]
    column_major: bool = False

    def __str__(self) -> str:
        return f"{self.type_name} of shape {self.shape}{', column-major' if self.column_major else ''}"


class Array(NamedTuple):
    layout: Layout
    code: str | None  # struct's letter; None for a type that is compared byte by byte
    byte_order: str
    size: int | None  # in bytes; None for "to the end"
    open: Callable[[], IO[bytes]]  # gives the stream at the array's first byte
    values_per_item: int = 1

    @property
    def epsilon(self) -> float | None:
        """None for types that are not rounded."""
        return _EPSILONS.get(self.code or "")

    def blocks(self) -> Iterator[bytes]:
        stream, step, left = self.open(), BLOCK_VALUES * _width(self.code), self.size
        while block := stream.read(step if left is None else min(step, left)):
            if left is not None:
                left -= len(block)
            yield block
        if left:
            raise EOFError("its data ends early")

    def decode(self, block: bytes) -> tuple[float, ...]:
        count = len(block) // _width(self.code)
        if self.code == _BFLOAT:  # the upper half of a float32
            widened = bytearray(4 * count)
            widened[2::4], widened[3::4] = block[0::2], block[1::2]
            return struct.unpack(f"<{count}f", widened)
        return struct.unpack(f"{self.byte_order}{count}{self.code or 'B'}", block)

    def position(self, offset: int) -> str:
        if self.code is None:
            return f"byte {offset}"
        shape, indices = self.layout.shape, []
        offset //= self.values_per_item
        for length in shape if self.layout.column_major else reversed(shape):
            offset, index = divmod(offset, length)
            indices.append(index)
        return str(indices if self.layout.column_major else indices[::-1])


def _width(code: str | None) -> int:
    return 2 if code == _BFLOAT else struct.calcsize(f"<{code or 'B'}")


@contextlib.contextmanager
def open_arrays(part: Part) -> Iterator[dict[str, Array]]:
    with open(part.path, "rb") as file:
        if part.kind == "npy":
            yield {"": _npy(lambda: _at(file, 0))}
        elif part.kind == "safetensors":
            yield _safetensors(file)
        else:
            with zipfile.ZipFile(file) as archive:
                yield {name.removesuffix(".npy"): _member(archive, name) for name in archive.namelist()}


def _at(stream: IO[bytes], offset: int) -> IO[bytes]:
    stream.seek(offset)
    return stream


def _member(archive: zipfile.ZipFile, name: str) -> Array:
    if name.endswith(".npy"):
        return _npy(lambda: archive.open(name))
    return Array(Layout("bytes", ()), None, "<", None, lambda: archive.open(name))


def _npy(open_start: Callable[[], IO[bytes]]) -> Array:
    stream = open_start()
    magic, major = struct.unpack("6sBx", stream.read(8))
    if magic != b"\x93NUMPY":
        raise ValueError("it does not start as a .npy file does")
    length = int.from_bytes(stream.read(2 if major == 1 else 4), "little")
    if length > _MAX_NPY_HEADER_BYTES:
        raise ValueError("its header is too long")
    header = ast.literal_eval(stream.read(length).decode())
    start = stream.tell()
    layout = Layout(str(header["descr"]), tuple(map(int, header["shape"])), bool(header["fortran_order"]))
    simple = re.fullmatch(r"[<>|=](\w+)", layout.type_name)
    code = _NPY_CODES.get(simple[1]) if simple else None
    per_item = 2 if code and "c" in layout.type_name else 1
    size = math.prod(layout.shape) * per_item * _width(code) if code else None
    order = ">" if layout.type_name.startswith(">") else "<"
    return Array(layout, code, order, size, lambda: _at(open_start(), start), per_item)


def _safetensors(file: IO[bytes]) -> dict[str, Array]:
    (length,) = struct.unpack("<Q", file.read(8))
    if length > _MAX_SAFETENSORS_HEADER_BYTES:
        raise ValueError("its header is too long")

    def tensor(dtype: str, shape: list[int], data_offsets: list[int], **_: object) -> Array:
        begin, end = map(int, data_offsets)
        layout, code = Layout(dtype, tuple(map(int, shape))), _SAFETENSORS_CODES.get(dtype)
        if not 0 <= begin <= end or (code and end - begin != math.prod(layout.shape) * _width(code)):
            raise ValueError("a tensor's offsets do not fit its shape")
        return Array(layout, code, "<", end - begin, lambda: _at(file, 8 + length + begin))

    return {name: tensor(**entry) for name, entry in json.loads(file.read(length)).items() if name != "__metadata__"}
