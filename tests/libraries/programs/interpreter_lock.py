"""Starts regions while holding the GIL, as another thread walks the loaded libraries with a Python callback."""

import ctypes
import sys
import threading

# Unlike CDLL, PyDLL keeps the GIL during a call.
probe = ctypes.PyDLL(sys.argv[1])
callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)(lambda *_: 0)
walk = ctypes.CDLL(None).dl_iterate_phdr
walking, finished = threading.Event(), threading.Event()


def walk_libraries():
    while not finished.is_set():
        walk(callback, None)
        walking.set()


sys.setswitchinterval(1e-5)
walker = threading.Thread(target=walk_libraries)
walker.start()
walking.wait()
print({probe.run_team(probe.share_work, ctypes.byref(ctypes.c_int())) for _ in range(300)})
finished.set()
walker.join()
