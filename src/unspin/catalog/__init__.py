"""What is known of each library that keeps a thread pool (entries.py), and look-ups across them."""

from unspin.catalog.entries import OPENMP_COUNTS, POOLS
from unspin.catalog.schema import Layer, Pool, Safety, Variable

__all__ = [
    "COUNT_VARIABLES",
    "KMP_RUNTIMES",
    "OPENMP_COUNTS",
    "POOLS",
    "VARIABLES",
    "Layer",
    "Pool",
    "Safety",
    "Variable",
    "pool_for_library",
    "pool_for_thread",
    "pools_reading",
]

# Every threading variable that some pool reads, by name.
VARIABLES = {variable.name: variable for pool in POOLS.values() for variable in pool.variables}
# Those through which a config, `verify` and `tune` give a thread count.
COUNT_VARIABLES = tuple(name for name, variable in VARIABLES.items() if variable.saved_as_count)
# These are one code base, and each refuses to start beside another copy of either.
KMP_RUNTIMES = tuple(name for name, pool in POOLS.items() if pool.family in ("llvm", "intel"))


def pool_for_library(path: str) -> Pool | None:
    """The pool that a library of any platform brings. Resolve links first: conda's libgomp.so.1 can be LLVM's."""
    from fnmatch import fnmatchcase

    parts = path.replace("\\", "/").lower().split("/")
    name, whole = parts[-1], "/" + "/".join(parts)
    for pool in POOLS.values():
        for pattern in (*pool.linux, *pool.macos, *pool.windows):
            if fnmatchcase(whole, f"*/{pattern}") if "/" in pattern else fnmatchcase(name, pattern):
                return pool
    return None


def pool_for_thread(thread_name: str) -> Pool | None:
    """The pool that gives its threads this name. A new thread inherits its creator's name, so this is a hint."""
    from fnmatch import fnmatchcase

    for pool in POOLS.values():
        if any(fnmatchcase(thread_name, pattern) for pattern in pool.thread_names):
            return pool
    return None


def pools_reading(variable_name: str) -> tuple[Pool, ...]:
    return tuple(pool for pool in POOLS.values() if any(known.name == variable_name for known in pool.variables))
