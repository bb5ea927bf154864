"""Finds the curable libraries that a command could load, and what `unspin run` would make of each."""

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

_CURABLE = ("openblas", "blis", "ggml", "onnxruntime")
_IN_PACKAGES = ("*.libs", "*/.libs", "*openblas*/lib", "llama_cpp/lib", "onnxruntime/capi")


def forecast(launch: Launch) -> list[tuple[str, openblas.Cure]]:
    """Each with its library's title."""
    if launch.plan is None:
        return []
    folders = list(_folders(launch))
    titles = {
        os.path.realpath(path): POOLS[pool].title
        for pool in _CURABLE
        for name in POOLS[pool].linux
        for folder in folders * ("/" not in name)
        for path in glob.glob(os.path.join(folder, name))
    }
    runtime = launch.plan.runtime
    if not launch.plan.cures_openblas:
        reason = f"{KEEP_OPENBLAS} is set" if runtime.sizes_pools else "unspin's library is not preloaded"
        return [(titles[path], openblas.Cure(path, 0, reason, reason)) for path in sorted(titles)]
    library = ctypes.CDLL(runtime.path)
    cures = (openblas.examine(library, path) for path in sorted(titles))
    # ggml on OpenMP has no waits of its own.
    return [(titles[cure.library], cure) for cure in cures if cure.loops or cure.refusal]


def _folders(launch: Launch) -> Iterator[str]:
    """As patterns. Which of their libraries the program will load shows only when it runs."""
    yield from map(glob.escape, library_folders(launch.program, launch.environ))
    program = behind_interpreters(launch.program)
    if os.path.basename(program) == "ollama":
        yield glob.escape(os.path.join(os.path.dirname(os.path.realpath(program)), "../lib/ollama"))
    with contextlib.suppress(OSError, ValueError), mapped(program) as image:
        dynamic = Elf(image).dynamic()
        own = os.fsdecode(dynamic.runpath or dynamic.rpath)
        own = own.replace("$ORIGIN", os.path.dirname(os.path.realpath(program)))
        yield from map(glob.escape, filter(os.path.isabs, own.split(":")))
    with contextlib.suppress(UnspinError):
        # Another program may start the Python on PATH.
        python = interpreter.find_python(program if os.path.basename(program).startswith("python") else None)
        for folder in map(glob.escape, interpreter.ask(python).path):
            yield from (os.path.join(folder, inner) for inner in _IN_PACKAGES)
