"""Finds the curable libraries that a command could load, and what `unspin run` would make of each."""

import ctypes
import os
from collections.abc import Sequence
from fnmatch import fnmatchcase

from unspin.catalog import POOLS
from unspin.launch import openblas
from unspin.launch.run import Launch
from unspin.plan.environment import KEEP_OPENBLAS
from unspin.scan.reach import loadable_files


def forecast(launch: Launch, arguments: Sequence[str]) -> list[tuple[str, openblas.Cure]]:
    """Each with its library's title."""
    if launch.plan is None:
        return []
    titles = {
        path: pool.title
        for path in map(os.path.realpath, loadable_files(launch.program, arguments, launch.environ))
        for pool in POOLS.values()
        if pool.cure and any(fnmatchcase(os.path.basename(path), name) for name in pool.linux)
    }
    runtime = launch.plan.runtime
    if not launch.plan.cures_openblas:
        reason = f"{KEEP_OPENBLAS} is set" if runtime.sizes_pools else "unspin's library is not preloaded"
        return [(titles[path], openblas.Cure(path, 0, reason, reason)) for path in sorted(titles)]
    library = ctypes.CDLL(runtime.path)
    cures = (openblas.examine(library, path) for path in sorted(titles))
    # ggml on OpenMP has no waits of its own.
    return [(titles[cure.library], cure) for cure in cures if cure.loops or cure.refusal]
