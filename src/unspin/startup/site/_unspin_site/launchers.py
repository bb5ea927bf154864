"""Recognises the workers that Python's launchers start, and hands each a ticket with its share and its number."""

from __future__ import annotations

import _thread
import os
import sys

from . import around, budget, call, guarded, jobs, libraries, variables, workers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from types import FrameType
    from typing import Any

    from .workers import Ticket

    # How many workers a launcher wants, and the processes that it holds now.
    Group = tuple[int, Iterable[Any]]

_TICKET = "unspin_ticket"
_INDEX = "_unspin_index"
# The worker that this thread is starting.
_starting = _thread._local()
# What enable() gave a gunicorn master before it took a worker's share, if anything.
_servers_counts: budget.Counts | None = None


def _executor(names: dict[str, Any]) -> Group:
    return names["self"]._max_workers, list(names["self"]._processes.values())


def _uvicorn(names: dict[str, Any]) -> Group:
    supervisor = names["self"]
    count = getattr(supervisor, "processes_num", supervisor.config.workers)
    return count, [getattr(each, "process", each) for each in supervisor.processes]


# The module that calls Process.start: how to read the group from its local names. No launcher tells its processes this.
_GROUPS: dict[str, Callable[[dict[str, Any]], Group]] = {
    "multiprocessing.pool": lambda names: (names["processes"], names["pool"]),
    "billiard.pool": lambda names: (names["self"]._processes, list(names["self"]._pool)),  # Celery's prefork pool
    "concurrent.futures.process": _executor,
    "loky.process_executor": _executor,
    "joblib.externals.loky.process_executor": _executor,
    "uvicorn.supervisors.multiprocess": _uvicorn,
}
# Their workers start with the parent's counts, and get others with each job.
_JOB_POOLS = ("multiprocessing.pool", *(module for module, group in _GROUPS.items() if group is _executor))


def _least_used(count: int, running: Iterable[Any]) -> int:
    """A replacement takes the number, and so the cores, of the worker that it replaces."""
    taken = [getattr(worker, _INDEX, None) for worker in running]
    return min(range(max(1, count)), key=taken.count)


def _is_running(process: Any) -> bool:
    # Not is_alive(), which would reap the process behind its launcher's back.
    return getattr(getattr(process, "_popen", None), "returncode", 0) is None


def _ticket(sharers: int, index: int, count: int) -> Ticket | None:
    counts = workers.counts_among(sharers)
    # As a plain tuple, since the worker may lack this package.
    return (tuple(counts), index, count) if counts else None


def _become_worker(ticket: Ticket) -> None:
    workers.become_worker(ticket)
    jobs.start_taking(ticket[0])


def _ticket_from(caller: FrameType) -> Ticket | None:
    module = caller.f_globals.get("__name__", "")
    if module == "torch.utils.data.dataloader":
        # PyTorch gives its own pool one thread there, since the cores are the training loop's.
        return _ticket(budget.logical_cpus(), 0, 0)
    for frame in (caller, caller.f_back):
        try:
            if frame and module == "torch.multiprocessing.spawn":
                count, index = frame.f_locals["nprocs"], caller.f_locals["i"]
            elif frame and module in _GROUPS:
                count, processes = _GROUPS[module](frame.f_locals)
                index = _least_used(count, filter(_is_running, processes))
            else:
                return None
        except (KeyError, AttributeError, TypeError):
            continue  # a helper of the launcher's, or a version that we do not know
        joblibs = getattr(frame.f_locals.get("self"), "_env", None) or {}
        if libraries.LIMITS in joblibs:
            return tuple(budget.Counts.exactly(int(joblibs[budget.MOST]))), index, count
        if module in _JOB_POOLS and not budget.is_fixed():
            return _ticket(1, index, 0)
        return _ticket(count, index, count)
    return None


def _start_with(ticket: Ticket | None, start: Callable[[], Any]) -> Any:
    if ticket is None:
        return start()
    guarded(workers.prepare)
    _starting.ticket = ticket
    try:
        return start()
    finally:
        _starting.ticket = None


def _after_fork() -> None:
    ticket = getattr(_starting, "ticket", None)
    if ticket:
        _starting.ticket = None
        guarded(_become_worker, ticket)


if hasattr(os, "register_at_fork"):
    # After that of forks.py, which `workers` has imported, so that a worker finds OpenCV's pool ready to resize.
    os.register_at_fork(after_in_child=_after_fork)


def number_processes(module: Any) -> None:
    @around(module.BaseProcess, "start")
    def start_worker(start: Any, process: Any) -> None:
        caller = sys._getframe(2)
        ticket = _ticket_from(caller)
        if ticket:
            setattr(process, _INDEX, ticket[1])
        _start_with(ticket, lambda: start(process))


def carry_tickets(spawn: Any) -> None:
    """A spawned worker reads this data before it imports the main module, and with it the libraries."""

    @around(spawn, "get_preparation_data")
    def send(get_data: Any, *arguments: Any, **options: Any) -> Any:
        return {**get_data(*arguments, **options), _TICKET: getattr(_starting, "ticket", None)}

    @around(spawn, "prepare")
    def receive(prepare: Any, data: dict[str, Any], *arguments: Any, **options: Any) -> Any:
        if data.get(_TICKET):
            guarded(_become_worker, data[_TICKET])
        return prepare(data, *arguments, **options)


def correct_joblib_limits(module: Any) -> None:
    """joblib knows of no scheduler or outer launcher, and exports its limit as if the user had."""
    if not hasattr(module.ParallelBackendBase, "_prepare_worker_env"):
        return

    @around(module.ParallelBackendBase, "_prepare_worker_env")
    def limit(prepare: Any, backend: Any, n_jobs: int) -> Any:
        environ = prepare(backend, n_jobs)
        counts = backend.inner_max_num_threads is None and budget.counts(n_jobs)
        if not counts:
            return environ
        names = [name for name in backend.MAX_NUM_THREADS_VARS if not variables.is_set_by_user(name)]
        own = min(filter(None, (budget.number(environ[name]) for name in names)), default=counts.cpus)
        # Its limit gives stock's bits, so it stays unless it is more than the share's SMT siblings could run.
        limit = own if own <= min(2 * counts.cpus, counts.most) else counts.tbb
        share = budget.Counts.exactly(counts.cpus if budget.is_fixed() or budget.overrides_variables else limit)
        return {**environ, libraries.LIMITS: "+".join(names), **budget.share_entries(share)}


def number_xdist_workers(config: Any) -> None:
    if not hasattr(config, "_prepareconfig"):
        return

    # A worker calls this once it knows of the others, and before it imports any plugin or conftest.py.
    @around(config, "_prepareconfig")
    def take_share(prepare: Any, *arguments: Any, **options: Any) -> Any:
        names = sys._getframe(2).f_globals
        is_worker = names.get("__name__") == "__channelexec__" and "workerinput" in names
        plugin = is_worker and guarded(_XdistWorker)
        prepared = prepare(*arguments, **options)
        if plugin:
            prepared.pluginmanager.register(plugin)
        return prepared


class _XdistWorker:
    def __init__(self) -> None:
        self._whole, self._is_fixed = budget.counts(), budget.is_fixed()
        self._count = count = budget.number(os.environ.get("PYTEST_XDIST_WORKER_COUNT")) or 1
        index = budget.number(os.environ.get("PYTEST_XDIST_WORKER", "")[len("gw") :]) or 0
        if ticket := _ticket(count, index % count, count):
            _become_worker(ticket)

    def pytest_collection_finish(self, session: Any) -> None:
        """Every worker has collected all the tests, and fewer of those leave some workers idle."""
        if not self._is_fixed and (counts := budget.counts(min(len(session.items), self._count), self._whole)):
            guarded(jobs.take_counts, counts, budget.count())


def number_gunicorn_workers(module: Any) -> None:
    global _servers_counts
    _servers_counts = budget.own_counts

    # A preloaded model builds its pools in the master, and many cannot be resized afterwards.
    @around(module.Arbiter, "setup")
    def size_master(setup: Any, arbiter: Any, application: Any) -> Any:
        call("workers", "take_counts", budget.counts_within(_servers_counts, application.cfg.workers))
        return setup(arbiter, application)

    _number_workers_of(module.Arbiter, "WORKERS")


def number_dirty_workers(module: Any) -> None:
    """They do the heavy work while the HTTP workers wait for them, so they divide the budget among themselves."""
    _number_workers_of(module.DirtyArbiter, "workers")


def _number_workers_of(arbiter_class: Any, table: str) -> None:
    @around(arbiter_class, "spawn_worker")
    def start_worker(spawn_worker: Any, arbiter: Any, *arguments: Any, **options: Any) -> Any:
        running = getattr(arbiter, table)
        counts = budget.counts_within(_servers_counts, arbiter.num_workers)
        index = _least_used(arbiter.num_workers, list(running.values()))
        ticket = (counts, index, arbiter.num_workers) if counts else None
        pid = _start_with(ticket, lambda: spawn_worker(arbiter, *arguments, **options))
        if pid in running:
            setattr(running[pid], _INDEX, index)
        return pid
