"""The program that `unspin status` gives an environment's Python: real parallel work, on whatever is there.

It starts nothing of unspin's. Its last line is JSON.
"""

import contextlib
import ctypes
import glob
import json
import os
import sys
import threading
from importlib import import_module

_TEAM = 2


def _load_openmp() -> ctypes.CDLL | None:
    """The environment's own libgomp, or else the system's."""
    patterns = [os.path.join(glob.escape(sys.prefix), "lib", "libgomp.so.1")]
    for inner in ("*.libs", "torch/lib"):
        patterns += [os.path.join(glob.escape(folder), inner, "libgomp*.so*") for folder in sys.path]
    for path in (*(path for pattern in patterns for path in sorted(glob.glob(pattern))), "libgomp.so.1"):
        with contextlib.suppress(OSError):
            return ctypes.CDLL(path)
    return None


def _run_region(everything: ctypes.CDLL) -> int:
    """Looks the entry point up as the loader does for compiled code. Returns how many threads took part."""
    everything.dlvsym.restype = ctypes.c_void_p
    address = everything.dlvsym(None, b"GOMP_parallel", b"GOMP_4.0")
    if not address:
        return 0
    body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    parallel = ctypes.CFUNCTYPE(None, body, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint)(address)
    members: set[int] = set()
    parallel(body(lambda _: members.add(threading.get_native_id())), None, _TEAM, 0)
    return len(members)


def _multiply() -> None:
    with contextlib.suppress(ImportError):
        matrix = import_module("numpy").ones((400, 400))
        matrix @ matrix


def _run_compiled_regions(everything: ctypes.CDLL, runtime: ctypes.CDLL) -> None:
    """Only calls through a library's import table leave LLVM's runtime, so a library has to make them."""
    runtime.omp_set_num_threads(_TEAM)
    _multiply()
    with contextlib.suppress(ImportError):
        if not everything.unspin_regions():
            import_module("sklearn.cluster").KMeans(2, n_init=1).fit(import_module("numpy").eye(9))
    with contextlib.suppress(ImportError):
        if not everything.unspin_regions():
            import_module("torch").ones(1 << 20).sum()


def main() -> None:
    everything = ctypes.CDLL(None)
    is_loaded = hasattr(everything, "unspin_enable")
    _multiply()
    runtime, team = _load_openmp() if is_loaded else None, 0
    if runtime and hasattr(runtime, "__kmpc_fork_call"):
        _run_compiled_regions(everything, runtime)
    elif runtime:
        team = _run_region(everything)
    site = sys.modules.get("_unspin_site")
    is_planned = site is not None and "UNSPIN_STARTUP" in os.environ
    threads = import_module("_unspin_site.budget").count() if is_planned else None
    print("\n" + json.dumps({"planned": is_planned, "loaded": is_loaded, "team": team, "threads": threads}))


if __name__ == "__main__":
    main()
