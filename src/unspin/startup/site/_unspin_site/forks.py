"""Carries the pools that have no fork handler of their own across a fork, with no work in the parent.

A child's pool lists threads that it does not have. So it works serially, and hangs when it tries to end them.
- OpenCV's child drops them (native/pools/opencv.h), and starts its own on demand.
- An ONNX Runtime session gets threads only by loading its model again. The child just never frees one that it inherits.
"""

from __future__ import annotations

import os

from . import around, budget, guarded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_opencv: Any = None
_library: Any = None  # libunspin.so, once it watches OpenCV
# False in a child that could not drop the lost threads.
opencv_can_shrink = True
_onnx_sessions: Any = None  # weakly held, by id


def watch_opencv(cv2: Any) -> None:
    global _opencv, _library
    # Other builds run on OpenMP, TBB or the system's pool, and have no threads of their own.
    if "Parallelframework:pthreads" not in cv2.getBuildInformation().replace(" ", ""):
        return
    _opencv = cv2
    watch = budget.c_function("unspin_watch_opencv")
    # The wheels' package imports the extension under its own name, so that comes here first, unless enable() is late.
    extension = getattr(cv2, "_native", cv2)
    if _library or not watch or not extension.__file__.endswith(".so"):
        return
    import ctypes

    handle = ctypes.CDLL(extension.__file__, os.RTLD_NOLOAD)
    # The pool is in libopencv_core, unless that is linked in.
    inside = getattr(handle, "_ZN2cv13setNumThreadsEi", None) or handle.PyInit_cv2
    throw = getattr(handle, "_ZSt17__throw_bad_allocv", None)
    is_late = not getattr(cv2.__spec__, "_initializing", False)
    library = ctypes.PyDLL(None)
    for function in (watch, library.unspin_opencv_has_threads, library.unspin_begin_dropping_opencv):
        function.restype = ctypes.c_bool
    if throw and watch(inside, throw, ctypes.c_bool(is_late)):
        _library = library


def watch_onnx_session(session: Any) -> None:
    global _onnx_sessions
    import weakref

    if _onnx_sessions is None:
        _onnx_sessions = weakref.WeakValueDictionary()
    _onnx_sessions[id(session)] = session


def _keep_onnx_sessions() -> None:
    import ctypes

    for session in list(_onnx_sessions.values()):
        # A reference that not even the interpreter's exit drops.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(getattr(session, "_sess", None)))


def _drop_opencv_threads() -> bool:
    """Whether its pool now lists no lost thread."""
    if not _library:
        return False
    if not _library.unspin_opencv_has_threads():
        return True
    count = _opencv.getNumThreads()
    if not _library.unspin_begin_dropping_opencv():
        return False
    try:
        _opencv.setNumThreads(1)
    except _opencv.error:
        return False
    finally:
        _library.unspin_end_dropping_opencv()
        if count > 1:
            _opencv.setNumThreads(count)
    return True


def _in_child() -> None:
    global opencv_can_shrink
    if _opencv and opencv_can_shrink and not guarded(_drop_opencv_threads):
        opencv_can_shrink = False
        guarded(_go_serial_without_joining)
    if _onnx_sessions:
        guarded(_keep_onnx_sessions)


def _go_serial_without_joining() -> None:
    """0 and 1 both mean the caller alone, but only 1 waits for the pool's threads to end."""

    @around(_opencv, "setNumThreads")
    def set_count(set_num_threads: Any, nthreads: int) -> Any:
        return set_num_threads(0 if nthreads == 1 else nthreads)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
