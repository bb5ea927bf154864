"""Carries the pools that have no fork handler of their own across a fork, where that can be done.

A child's pool lists threads that it does not have. So it works serially, and hangs when it tries to end them.
- OpenCV's threads are stopped for the moment of the fork. Parent and child each start their own on demand.
- An ONNX Runtime session gets threads only by loading its model again. The child just never frees one that it inherits.
"""

from __future__ import annotations

import _thread
import os

from . import around, guarded, threads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_opencv: Any = None
# The count to restore after each fork in progress, by the forking thread.
_counts: dict[int, int] = {}
_is_stopped = False
# False in a child whose parent could not stop the pool.
opencv_can_shrink = True
_onnx_sessions: Any = None  # weakly held, by id


def watch_opencv(cv2: Any) -> None:
    global _opencv
    # Other builds run on OpenMP, TBB or the system's pool, and have no threads of their own.
    if "Parallelframework:pthreads" in cv2.getBuildInformation().replace(" ", ""):
        _opencv = cv2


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


def _stop_opencv() -> None:
    global _is_stopped
    # OpenCV does not guard its list of threads against a caller that is just starting a job.
    before = threads.others_at_rest()
    if before is not None:
        _counts[_thread.get_ident()] = _opencv.getNumThreads()
        _opencv.setNumThreads(1)
        _is_stopped = threads.others_activity() == before


def _before() -> None:
    global _is_stopped
    _is_stopped = False
    if _opencv and opencv_can_shrink:
        guarded(_stop_opencv)


def _in_parent() -> None:
    count = _counts.pop(_thread.get_ident(), 1)
    if count > 1:
        guarded(_opencv.setNumThreads, count)


def _in_child() -> None:
    global opencv_can_shrink
    count = max(_counts.values(), default=1)
    _counts.clear()
    if count > 1:
        guarded(_opencv.setNumThreads, count)
    if _opencv and not _is_stopped:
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
    os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
