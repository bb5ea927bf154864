"""Puts Dask's workers on the runtime, and gathers their records."""

import asyncio
import os
from collections.abc import Sequence

from distributed import Client, Worker, WorkerPlugin
from distributed.comm import get_address_host

from unspin.api.enable import enable
from unspin.integrations.records import StrPath, collect, record_here
from unspin.plan.variables import checked_count
from unspin.record.model import Record
from unspin.startup import inside
from unspin.system.budget import read_budget
from unspin.system.files import parse_number


class UnspinPlugin(WorkerPlugin):  # type: ignore[misc]
    """`client.register_plugin(UnspinPlugin())` enables unspin on every worker, present and future.

    Each task's pools get `threads`, by default the worker's budget divided by the task slots of its host.
    """

    name = "unspin"

    def __init__(self, threads: int | None = None) -> None:
        self.threads = None if threads is None else checked_count(threads)

    async def setup(self, worker: Worker) -> None:
        enable(threads=self.threads or _users_count() or await _share(worker))
        inside.guarded(_renew_task_threads, worker, what="renewing Dask's task threads")


def _renew_task_threads(worker: Worker) -> None:
    """OpenMP keeps its count per thread, so only new threads get the share. Running tasks finish on the old ones."""
    old = worker.executors["default"]
    if type(old).__module__ == "distributed.threadpoolexecutor":  # and not one that the program gave it
        worker.executors["default"] = type(old)(worker.state.nthreads, thread_name_prefix="Dask-Default-Threads")
        # A task that has seceded still needs its executor to rejoin.
        if not (worker.state.executing or worker.state.long_running):
            old.shutdown(wait=False)


def _users_count() -> int | None:
    # A nanny sets this to 1 where the user set nothing.
    count = parse_number(os.environ.get("OMP_NUM_THREADS"))
    return count if count != 1 else None


async def _share(worker: Worker) -> int:
    # The scheduler may not list a worker that is still starting.
    cluster = await worker.scheduler.ncores() | {worker.address: worker.state.nthreads}
    slots: int = sum(count for address, count in cluster.items() if get_address_host(address) == worker.ip)
    return max(1, read_budget().threads // slots)


def gather_records(
    client: Client, folder: StrPath | None = None, command: Sequence[str] | None = None, duration: float | None = None
) -> dict[str, Record]:
    """A doctor record from every worker, by address, for `unspin.diagnosis.diff` or `unspin diff FOLDER`.

    Each describes the worker's environment, or a run of `command` there for at most `duration` seconds.
    """
    return collect(client.run(_record_in_background, command, duration), folder)


async def _record_in_background(command: Sequence[str] | None, duration: float | None) -> bytes | str:
    # A worker whose event loop is blocked misses its heartbeats.
    return await asyncio.to_thread(record_here, command, duration)
