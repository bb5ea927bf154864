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


def _load_openmp() -> bool:
    """The environment's own libgomp, or else the system's."""
    patterns = [os.path.join(glob.escape(sys.prefix), "lib", "libgomp.so.1")]
    for inner in ("*.libs", "torch/lib"):
        patterns += [os.path.join(glob.escape(folder), inner, "libgomp*.so*") for folder in sys.path]
    for path in (*(path for pattern in patterns for path in sorted(glob.glob(pattern))), "libgomp.so.1"):
        with contextlib.suppress(OSError):
            ctypes.CDLL(path)
            return True
    return False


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


def main() -> None:
    everything = ctypes.CDLL(None)
    is_loaded = hasattr(everything, "unspin_enable")
    _multiply()
    team = _run_region(everything) if is_loaded and _load_openmp() else 0
    site = sys.modules.get("_unspin_site")
    is_planned = site is not None and "UNSPIN_STARTUP" in os.environ
    threads = import_module("_unspin_site.budget").count() if is_planned else None
    print("\n" + json.dumps({"planned": is_planned, "loaded": is_loaded, "team": team, "threads": threads}))


if __name__ == "__main__":
    main()
