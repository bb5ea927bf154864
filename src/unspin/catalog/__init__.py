"""One entry for each library that keeps a thread pool, and look-ups across them."""

from unspin.catalog import blas, frameworks, libraries, openmp
from unspin.catalog.adapter import Pool, Variable

__all__ = ["POOLS", "VARIABLES", "Pool", "Variable", "pool_for_library", "pool_for_thread", "pools_reading"]

POOLS: dict[str, Pool] = {
    pool.name: pool
    for pool in (
        *(openmp.GNU, openmp.LLVM, openmp.INTEL, openmp.MICROSOFT),
        *(blas.OPENBLAS, blas.MKL, blas.BLIS, blas.ACCELERATE),
        *(frameworks.PYTORCH, frameworks.JAX, frameworks.TENSORFLOW, frameworks.ONNX_RUNTIME),
        *(libraries.TBB, libraries.OPENCV, libraries.NUMBA, libraries.NUMEXPR),
        *(libraries.POLARS, libraries.RAYON, libraries.TOKENIZERS, libraries.PYARROW),
    )
}
# Every threading variable that some pool reads, by name.
VARIABLES: dict[str, Variable] = {variable.name: variable for pool in POOLS.values() for variable in pool.variables}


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
