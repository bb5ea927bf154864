"""Finds the copies of OpenBLAS that a command could load, and what `unspin run` would make of each."""

import contextlib
import ctypes
import glob
import os
from collections.abc import Iterator

from unspin.catalog import POOLS
from unspin.errors import UnspinError
from unspin.launch import openblas
from unspin.launch.preload import behind_interpreters, library_folders
from unspin.launch.run import Launch
from unspin.plan.environment import KEEP_OPENBLAS
from unspin.scan import interpreter
from unspin.system.elf import Elf
from unspin.system.files import mapped


def forecast(launch: Launch) -> list[openblas.Cure]:
    if launch.plan is None:
        return []
    names = [name for pool in ("openblas", "blis") for name in POOLS[pool].linux if "/" not in name]
    found = (path for folder in _folders(launch) for name in names for path in glob.glob(os.path.join(folder, name)))
    paths = sorted(set(map(os.path.realpath, found)))
    runtime = launch.plan.runtime
    if not launch.plan.cures_openblas:
        reason = f"{KEEP_OPENBLAS} is set" if runtime.sizes_pools else "unspin's library is not preloaded"
        return [openblas.Cure(path, 0, reason, reason) for path in paths]
    library = ctypes.CDLL(runtime.path)
    return [openblas.examine(library, path) for path in paths]


def _folders(launch: Launch) -> Iterator[str]:
    """As patterns. Which of their libraries the program will load shows only when it runs."""
    yield from map(glob.escape, library_folders(launch.program, launch.environ))
    program = behind_interpreters(launch.program)
    with contextlib.suppress(OSError, ValueError), mapped(program) as image:
        dynamic = Elf(image).dynamic()
        own = os.fsdecode(dynamic.runpath or dynamic.rpath)
        own = own.replace("$ORIGIN", os.path.dirname(os.path.realpath(program)))
        yield from map(glob.escape, filter(os.path.isabs, own.split(":")))
    with contextlib.suppress(UnspinError):
        # Another program may start the Python on PATH.
        python = interpreter.find_python(program if os.path.basename(program).startswith("python") else None)
        for folder in map(glob.escape, interpreter.ask(python).path):
            yield from (os.path.join(folder, inner) for inner in ("*.libs", "*/.libs", "*openblas*/lib"))
