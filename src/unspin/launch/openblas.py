"""What becomes of a copy of OpenBLAS, as the native library reports it."""

import ctypes
import itertools
import os
from collections.abc import Iterator
from typing import NamedTuple

_REFUSAL_BYTES = 512


class Cure(NamedTuple):
    library: str
    loops: int  # the spin loops that adapt; 0 where the library keeps its own waits
    refusal: str
    unguarded: str = ""  # why concurrent calls and forks are as unsafe as on stock

    @classmethod
    def from_native(cls, library: str, loops: int, refusals: str) -> "Cure":
        refusal, _, unguarded = refusals.partition("\n")
        return cls(library, loops, refusal, unguarded)

    def to_dict(self) -> dict[str, object]:
        waits = {"library": self.library, "cured": self.loops > 0, "loops": self.loops, "reason": self.refusal or None}
        return waits | {"guarded": not self.unguarded, "unguarded_reason": self.unguarded or None}

    def describe(self, name: str, verb: str = "is") -> str:
        if self.loops:
            return f"{name} {verb} cured" + (f", but not guarded: {self.unguarded}" if self.unguarded else "")
        if self.unguarded:
            return f"{name} {verb} left as it is: {self.refusal}"
        return f"{name} {verb} left with its own waits: {self.refusal}"

    def left_out(self) -> Iterator[str]:
        name = os.path.basename(self.library)
        if not self.loops:
            yield f"{name} keeps its own waits: {self.refusal}"
        if self.unguarded and self.unguarded != self.refusal:
            yield f"{name} is not guarded against concurrent calls and forks: {self.unguarded}"


def examine(runtime: ctypes.CDLL, path: str) -> Cure:
    """What would come of loading this file."""
    return _ask(runtime, "unspin_examine_copy", path)


def cure_loaded(runtime: ctypes.CDLL) -> list[Cure]:
    """Cures the copies that this process has loaded. Later ones are cured as they load."""
    path_of = runtime["unspin_copy_path"]
    path_of.restype, path_of.argtypes = ctypes.c_char_p, [ctypes.c_size_t]
    paths = itertools.takewhile(lambda path: path is not None, map(path_of, itertools.count()))
    cures = (_ask(runtime, "unspin_cure_copy", os.fsdecode(path)) for path in paths if path)
    return [cure for cure in cures if cure.loops or cure.refusal]


def _ask(runtime: ctypes.CDLL, function: str, path: str) -> Cure:
    refusal, call = ctypes.create_string_buffer(_REFUSAL_BYTES), runtime[function]
    call.restype = ctypes.c_long
    loops = call(os.fsencode(path), refusal, ctypes.c_size_t(_REFUSAL_BYTES))
    return Cure.from_native(path, loops, os.fsdecode(refusal.value))
