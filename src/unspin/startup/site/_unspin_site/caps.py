"""Moves the caps that Python libraries take from the machine, as --threads N needs. C's are in native/sizing."""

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
    count = budget.exact_count()
    if count and count > parallel.NUM_THREADS:
        _replace_numbas_maximum(parallel, count)


def fit_numba(parallel: Any) -> None:
    """For its workqueue, which starts the maximum at once and waits for ever for a thread that was refused."""
    count = budget.startable_threads()
    if count and count < parallel.NUM_THREADS:
        _replace_numbas_maximum(parallel, count)


def _replace_numbas_maximum(parallel: Any, count: int) -> None:
    """Its pool is as large as NUMBA_NUM_THREADS, which it reads again later and which must then agree."""
    (name,) = POOLS["numba"].count_names
    if parallel._is_initialized or budget.is_chosen(name):
        return

    @around(parallel.config._EnvReloader, "process_environ")
    def supply_maximum(process: Any, reloader: Any, environ: dict[str, str]) -> Any:
        return process(reloader, environ if budget.is_chosen(name) else {**environ, name: str(count)})

    parallel.NUM_THREADS = parallel.config.NUMBA_NUM_THREADS = count
