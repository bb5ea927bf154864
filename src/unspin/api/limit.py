"""`limit()`."""

import contextlib
import sys
from collections.abc import Iterator
from typing import SupportsIndex

import threadpoolctl

from unspin.plan.variables import checked_count
from unspin.startup import inside


def limit(threads: SupportsIndex) -> contextlib.AbstractContextManager[None]:
    """Within a `with` block, sets every loaded pool that can be changed to `threads`, and restores each afterwards.

    Python threads that start inside the block get the limit too. `pools()` says which pools can be changed.
    """
    return _limited(checked_count(threads))


@contextlib.contextmanager
def _limited(count: int) -> Iterator[None]:
    if "numba" in sys.modules:
        sys.modules["numba"].get_num_threads()  # its count cannot be set until it has started
    controller = threadpoolctl.ThreadpoolController()
    knobs = list(inside.knobs.module_knobs())
    # Read before anything is set: PyTorch reports the count of its OpenMP runtime.
    sizes = [knob.get() for knob in knobs]
    per_thread = [
        library
        for library in controller.lib_controllers
        if library.internal_api != "openblas" or library.threading_layer == "openmp"
    ]

    def limit_new_thread() -> None:
        for library in per_thread:
            library.set_num_threads(count)
        for knob in knobs:
            if knob.per_thread_in:
                knob.put(count)

    with contextlib.ExitStack() as undo:
        undo.enter_context(controller.limit(limits=count))
        for knob, size in zip(knobs, sizes, strict=True):
            knob.put(count)
            undo.callback(knob.put, size)
        inside.threads.add(undo, limit_new_thread)
        undo.callback(inside.threads.remove, undo)
        yield
