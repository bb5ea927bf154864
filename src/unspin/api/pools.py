"""`budget()` and `pools()`."""

import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

from unspin.catalog import POOLS, VARIABLES, Pool, pool_for_library
from unspin.startup import inside
from unspin.startup.imports import StandardImports
from unspin.system.budget import Budget, read_budget


class LoadedPool(NamedTuple):
    name: str  # such as "gnu-openmp"
    title: str  # such as "GNU OpenMP"
    kind: str  # "openmp", "blas", "framework" or "library"
    threads: int | None  # for the calling thread; None where the library does not say and no variable sets it
    adjustable: bool  # whether limit() can change it
    version: str | None
    path: str | None


class _Share(Budget):
    @property
    def reason(self) -> str:
        return "this worker's share"


def budget() -> Budget:
    """How many threads this process can really run at once, and why. A worker gets its share."""
    whole = read_budget()
    in_force = inside.budget.own_counts or inside.budget.recorded_share() or os.environ.get(inside.budget.WORKERS)
    share = inside.budget.count() if in_force else None
    return _Share(share, "share", *whole[2:]) if share and share < whole.threads else whole


def pools() -> list[LoadedPool]:
    """The thread pools of the libraries that this process has loaded, with their present sizes."""
    return [*_native_pools(), *_module_pools()]


def _native_pools() -> Iterator[LoadedPool]:
    with StandardImports():
        import threadpoolctl

    for library in threadpoolctl.threadpool_info():
        pool = pool_for_library(library["filepath"]) or POOLS.get(library["internal_api"])
        name, title = (pool.name, pool.title) if pool else (library["internal_api"],) * 2
        details = library["num_threads"], True, library["version"], library["filepath"]
        yield LoadedPool(name, title, library["user_api"], *details)


def _module_pools() -> Iterator[LoadedPool]:
    controllers = {controller.name: controller for controller in inside.controllers.module_controllers()}
    environ = {**os.environ, **{name: value for name in VARIABLES if (value := inside.variables.default(name))}}
    for pool in POOLS.values():
        if (module := sys.modules.get(pool.module or "")) is None:
            continue
        controller = controllers.get(pool.name)
        threads = controller.get() if controller else _configured_threads(pool, environ)
        version, path = getattr(module, "__version__", None), getattr(module, "__file__", None)
        adjustable = is_adjustable(pool)
        yield LoadedPool(pool.name, pool.title, pool.kind, threads, adjustable, version and str(version), path)


def is_adjustable(pool: Pool) -> bool:
    """Whether an imported Python library's pool can be resized, now or once it has started."""
    starts_later = bool(pool.accessors and pool.accessors.come_late)
    return starts_later or any(controller.name == pool.name for controller in inside.controllers.module_controllers())


def _configured_threads(pool: Pool, environ: dict[str, str]) -> int | None:
    """The size that a pool has or will have, found without starting it."""
    if pool.chosen_count and (chosen := inside.controllers.ask(pool.name, pool.chosen_count)):
        return int(chosen)
    choice = pool.count_from(environ)
    return choice[1] if choice else None
