"""`limit()`."""

import contextlib
import sys
from collections.abc import Iterator
from typing import SupportsIndex

from unspin.catalog import POOLS
from unspin.plan.variables import checked_count
from unspin.startup import inside


def limit(threads: SupportsIndex) -> contextlib.AbstractContextManager[None]:
    """Within a `with` block, sets every loaded pool that can be changed to `threads`, and restores each afterwards.

    Python threads that start inside the block get the limit too. `pools()` says which pools can be changed.
    """
    return _limited(checked_count(threads))


@contextlib.contextmanager
def _limited(count: int) -> Iterator[None]:
    import threadpoolctl

    for pool in POOLS.values():
        if pool.module in sys.modules and pool.accessors and pool.accessors.starter:
            inside.controllers.ask(pool.name, pool.accessors.starter)
    native = threadpoolctl.ThreadpoolController()
    controllers = list(inside.controllers.module_controllers())
    # Read before anything is set: PyTorch reports the count of its OpenMP runtime.
    sizes = [controller.get() for controller in controllers]
    per_thread = [
        library
        for library in native.lib_controllers
        if library.internal_api != "openblas" or library.threading_layer == "openmp"
    ]

    def limit_new_thread() -> None:
        for library in per_thread:
            library.set_num_threads(count)
        for controller in controllers:
            if controller.per_thread_in:
                controller.put(count)

    with contextlib.ExitStack() as undo:
        undo.enter_context(native.limit(limits=count))
        for controller, size in zip(controllers, sizes, strict=True):
            controller.put(count)
            undo.callback(controller.put, size)
        inside.threads.add(undo, limit_new_thread)
        undo.callback(inside.threads.remove, undo)
        yield
