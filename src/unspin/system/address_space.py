"""How many threads a pool can start under a limit on the address space.

native/sizing/address_space.c applies the same rule inside each process, to what is really left as each pool loads.
"""

from collections.abc import Mapping
from typing import NamedTuple

from unspin.system.files import SystemFiles, parse_number
from unspin.tables import STACK_VARIABLES

MIB = 1 << 20
# Beside its stack, a thread that allocates reserves an arena of malloc's.
ARENA_BYTES = 64 * MIB
_LEAST_LEFT_TO_THE_PROGRAM = 256 * MIB
_SMALL_PROGRAM_BYTES = 128 * MIB  # Python with NumPy, on one thread
_STACK_WHERE_UNLIMITED = 2 * MIB  # glibc's choice
_UNIT_SHIFTS = {"b": 0, "k": 10, "m": 20, "g": 30}
# Stacks and buffers count as data too.
_LIMITS = {"ulimit -v": "Max address space", "ulimit -d": "Max data size"}


class AddressLimit(NamedTuple):
    size: int  # in bytes
    stack_size: int  # of each new thread
    source: str = "ulimit -v"

    @property
    def threads(self) -> int:
        """The most that a small program's pools start with."""
        return threads_that_fit(self.size - _SMALL_PROGRAM_BYTES, self.stack_size + ARENA_BYTES)

    @property
    def reason(self) -> str:
        stacks = f"stacks of {self.stack_size / MIB:g} MiB"
        return f"an address-space limit of {self.size / MIB:.0f} MiB, {self.source}, with {stacks}"


def threads_that_fit(free_bytes: int, bytes_per_thread: int) -> int:
    """The caller, and as many more as leave the program half of what is free. Its own needs cannot be foreseen."""
    spare = min(free_bytes // 2, free_bytes - _LEAST_LEFT_TO_THE_PROGRAM)
    return 1 + max(0, spare) // bytes_per_thread


def read_address_limit(files: SystemFiles, environ: Mapping[str, str]) -> AddressLimit | None:
    limits = files.soft_limits()
    known = [(limits[name], source) for source, name in _LIMITS.items() if name in limits]
    if not known:
        return None
    size, source = min(known, key=lambda limit: limit[0])
    asked = (_stack_size(environ.get(name, "")) for name in STACK_VARIABLES)
    return AddressLimit(size, max(limits.get("Max stack size", _STACK_WHERE_UNLIMITED), *asked), source)


def _stack_size(text: str) -> int:
    """As OpenMP spells it: in KiB, unless a unit follows."""
    text = text.strip().lower().removeprefix("+")
    digits, shift = (text[:-1], _UNIT_SHIFTS[text[-1]]) if text[-1:] in _UNIT_SHIFTS else (text, 10)
    return (parse_number(digits) or 0) << shift
