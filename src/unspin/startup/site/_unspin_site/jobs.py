"""Sizes the workers of a process pool by how many jobs each call gives them, so that a lone job has every CPU.

How many jobs are running, or which worker takes one, differs from run to run. So a job carries its counts, and the
worker takes them up as it unpickles the job. That pickle names only the standard library: any worker can read it.
"""

from __future__ import annotations

import functools
import importlib
import operator
import os
import sys

from . import around, budget, guarded, workers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_RECEIVER = "_unspin_take_counts"
# On a pool: the count for libraries that cannot be resized, from its first call; and whether any call has lowered one.
_LASTING, _IS_LOWERED = "_unspin_lasting_count", "_unspin_is_lowered"
# In a worker: its counts, and how many CPUs its mask had at the start.
_present: tuple[int, ...] = ()
_cpus = 0


class _Call:
    """Unpickles as the result of a call."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self._reduced = function, arguments

    def __reduce__(self) -> Any:
        return self._reduced

    def __call__(self) -> None:
        raise TypeError("only pickle, which asks for a callable here, should meet this")


class _Job:
    """Unpickles as the function itself, after the counts have been taken up."""

    def __init__(self, function: Any, counts: tuple[int, ...], lasting_count: int) -> None:
        import pickle

        self._function = function
        receiver = _Call(getattr, _Call(importlib.import_module, "sys"), _RECEIVER, slice)
        # Pickled once, since a call may hold many tiny jobs.
        self._notice = _Call(pickle.loads, pickle.dumps(_Call(receiver, counts, lasting_count), 4))

    def __reduce__(self) -> Any:
        return operator.getitem, ((self._notice, self._function), 1)

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        return self._function(*arguments, **options)


def start_taking(counts: tuple[int, ...]) -> None:
    """In a worker that has just been given these counts."""
    global _present, _cpus
    _present, _cpus = tuple(counts), budget.logical_cpus()
    setattr(sys, _RECEIVER, lambda *job: guarded(take_counts, *job))


def take_counts(counts: tuple[int, ...], lasting_count: int) -> None:
    global _present
    if (counts, lasting_count) == (_present, budget.lasting_count):
        return
    # The program has sized or placed this worker itself.
    if budget.own_counts or budget.keeps_counts or budget.logical_cpus() != _cpus:
        return
    before, _present, budget.lasting_count = budget.Counts(_present), counts, lasting_count
    os.environ.update(budget.share_entries(budget.Counts(counts)))
    workers.apply(budget.Counts(counts), {before})


def _jobs_in(iterable: Any, chunk_size: int | None) -> int:
    try:
        items = operator.length_hint(iterable, sys.maxsize)
    except Exception:  # the pool itself may never ask
        items = sys.maxsize
    return -(-items // max(chunk_size or 1, 1))


def _sized(function: Any, pool: Any, pool_size: int, jobs: int) -> Any:
    sharers = max(1, min(jobs, pool_size))
    names = vars(pool)
    # Its workers still have the counts that they started with.
    if sharers == 1 and _LASTING in names and _IS_LOWERED not in names:
        return function
    counts = None if budget.is_fixed() else workers.counts_among(sharers)
    if counts is None:
        return function
    lasting_count = names.setdefault(_LASTING, counts.other)
    if sharers > 1:
        names[_IS_LOWERED] = True
    return _Job(function, tuple(counts), lasting_count) if _IS_LOWERED in names else function


def count_pools_jobs(module: Any) -> None:
    """The parameters have multiprocessing's names, since a caller may use them."""

    def sized(function: Any, pool: Any, jobs: int) -> Any:
        return function if isinstance(pool, module.ThreadPool) else _sized(function, pool, pool._processes, jobs)

    @around(module.Pool, "apply_async")
    def give_one(apply: Any, self: Any, func: Any, *arguments: Any, **options: Any) -> Any:
        return apply(self, sized(func, self, 1), *arguments, **options)

    @around(module.Pool, "_map_async")
    def give_all(
        start: Any, self: Any, func: Any, iterable: Any, mapper: Any, chunksize: Any = None, *rest: Any, **options: Any
    ) -> Any:
        job = sized(func, self, _jobs_in(iterable, chunksize))
        return start(self, job, iterable, mapper, chunksize, *rest, **options)

    def give_in_turn(start: Any, self: Any, func: Any, iterable: Any, chunksize: Any = 1) -> Any:
        return start(self, sized(func, self, _jobs_in(iterable, chunksize)), iterable, chunksize)

    around(module.Pool, "imap")(give_in_turn)
    around(module.Pool, "imap_unordered")(give_in_turn)


def count_executors_jobs(module: Any) -> None:
    @around(module.ProcessPoolExecutor, "submit")
    def give_one(submit: Any, self: Any, /, *arguments: Any, **options: Any) -> Any:
        if not arguments:  # loky also takes it by name
            arguments = (options.pop("fn"),)
        function = arguments[0]
        is_from_map = isinstance(function, functools.partial) and function.args and type(function.args[0]) is _Job
        job = function if is_from_map else _sized(function, self, self._max_workers, 1)
        return submit(self, job, *arguments[1:], **options)

    @around(module.ProcessPoolExecutor, "map")
    def give_all(start: Any, self: Any, fn: Any, *iterables: Any, **options: Any) -> Any:
        jobs = min((_jobs_in(each, options.get("chunksize")) for each in iterables), default=0)
        return start(self, _sized(fn, self, self._max_workers, jobs), *iterables, **options)
