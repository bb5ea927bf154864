"""Shortens the idle spin of an uncured OpenBLAS, loaded already or not."""

import ctypes
import os
from collections.abc import Collection, Iterator

from unspin.plan.planner import Options, Runtime, make_plan
from unspin.startup import inside
from unspin.system.budget import read_budget
from unspin.system.elf import Elf
from unspin.system.files import mapped

# OpenBLAS holds its timeout as 2^n cycles, for n from 4 to 30.
_TIMEOUTS = frozenset(1 << exponent for exponent in range(4, 31))
_RESTART = ("openblas_read_env", "blas_thread_shutdown_")


def shorten_idle_spin(cured: Collection[str] = ()) -> Iterator[str]:
    """Leaves the user's own settings alone. Yields a line for each library that keeps its long spin."""
    plan = make_plan(Options(), os.environ, read_budget(), Runtime(None))
    wanted = {each.name: each.value for each in plan.settings if each.name == "OPENBLAS_THREAD_TIMEOUT"}
    if exponent := wanted.get("OPENBLAS_THREAD_TIMEOUT"):
        inside.variables.put_default("OPENBLAS_THREAD_TIMEOUT", exponent)
        for library in inside.controllers.pooled_openblas():
            if not (library._name in cured or _write_timeout(library, 1 << int(exponent)) or _restart_pool(library)):
                name = os.path.basename(library._name)
                yield f"{name} keeps its long idle spin; call enable() before importing it, or before starting threads"


def _write_timeout(library: ctypes.CDLL, cycles: int) -> bool:
    """Stores the one word that idle workers read, which is safe during BLAS calls. Needs the file's symbol table."""
    # An exported function ties the file's addresses to this process's.
    anchor = inside.controllers.openblas_function(library, "openblas_get_parallel")
    try:
        with mapped(library._name) as image:
            anchor_symbol, symbol = map(Elf(image).symbol, (anchor.__name__, "thread_timeout"))
    except (OSError, ValueError):
        return False
    if anchor_symbol is None or symbol is None:
        return False
    (anchor_address, _), (address, size) = anchor_symbol, symbol
    if size != ctypes.sizeof(ctypes.c_uint):
        return False
    base = (ctypes.cast(anchor, ctypes.c_void_p).value or 0) - anchor_address
    timeout = ctypes.c_uint.from_address(base + address)
    if timeout.value not in _TIMEOUTS:
        return False
    timeout.value = cycles
    return True


def _restart_pool(library: ctypes.CDLL) -> bool:
    """Stops the pool as a fork would; the next call restarts it with the new setting. No other thread may be in it."""
    if not (inside.threads.is_alone() and all(hasattr(library, name) for name in _RESTART)):
        return False
    for name in _RESTART:
        getattr(library, name)()
    return True
