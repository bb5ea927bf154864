"""Makes --threads N exact in the Python libraries that cap their count at the machine's. C's are in native/sizing."""

from __future__ import annotations

from . import POOLS, around, budget

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def lift_scikit_learn(helpers: Any) -> None:
    """It takes the lesser of OpenMP's count and this one, unless it sees OMP_NUM_THREADS."""
    if not budget.exact_count() or not hasattr(helpers, "cpu_count"):
        return

    @around(helpers, "cpu_count")
    def count_enough(cpu_count: Any, *arguments: Any, **options: Any) -> Any:
        return max(cpu_count(*arguments, **options), budget.exact_count() or 1)


def lift_numba(parallel: Any) -> None:
    """Its pool is as large as NUMBA_NUM_THREADS, which it reads again later and which must then agree."""
    count = budget.exact_count()
    (name,) = POOLS["numba"].count_names
    if not count or count <= parallel.NUM_THREADS or parallel._is_initialized or budget.is_chosen(name):
        return

    @around(parallel.config._EnvReloader, "process_environ")
    def supply_maximum(process: Any, reloader: Any, environ: dict[str, str]) -> Any:
        return process(reloader, environ if budget.is_chosen(name) else {**environ, name: str(count)})

    parallel.NUM_THREADS = parallel.config.NUMBA_NUM_THREADS = count
