"""Puts Ray's workers on the runtime, and gathers its nodes' records."""

import functools
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from unspin.api.enable import enable
from unspin.integrations.records import StrPath, collect, record_here
from unspin.record.model import Record
from unspin.system.files import parse_number

# Ray calls this as each task or actor starts, to export its CPUs as OMP_NUM_THREADS unless the user set that.
# It has no public hook for that moment, and the function's name depends on the release.
_EXPORTERS = ("set_num_threads_env_vars_if_unset", "set_omp_num_threads_if_unset")


def setup_worker() -> None:
    """`ray.init(runtime_env={"worker_process_setup_hook": setup_worker})` enables unspin on every worker.

    Pools then follow the CPUs of each task or actor, also in a worker whose libraries an earlier task loaded.
    """
    _follow_exported_count()
    utilities = sys.modules.get("ray._private.utils")
    name = next((name for name in _EXPORTERS if hasattr(utilities, name)), None)
    if name:
        setattr(utilities, name, _then_following(getattr(utilities, name)))
    else:
        warnings.warn(f"unspin cannot see the CPUs of Ray {ray.__version__}'s tasks; pools get 1 thread", stacklevel=1)


def _then_following(export: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(export)
    def export_and_follow(*arguments: Any, **options: Any) -> Any:
        result = export(*arguments, **options)
        _follow_exported_count()
        return result

    return export_and_follow


def _follow_exported_count() -> None:
    _enable(parse_number(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]) or 1)


@functools.lru_cache(maxsize=1)  # so that a task with the same count as the last costs nothing
def _enable(threads: int) -> None:
    enable(threads=threads)


def gather_records(
    folder: StrPath | None = None, command: Sequence[str] | None = None, duration: float | None = None
) -> dict[str, Record]:
    """A doctor record from every live node, for `unspin.diagnosis.diff` or `unspin diff FOLDER`.

    Each describes the node's environment, or a run of `command` there for at most `duration` seconds.
    """
    # It takes no CPU, so that a full node answers too.
    task = ray.remote(num_cpus=0)(record_here)
    pending = {}
    for node in ray.nodes():
        if node["Alive"]:
            there = task.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False))
            pending[f"{node['NodeManagerHostname']}-{node['NodeID'][:8]}"] = there.remote(command, duration)
    return collect({name: _reply(reference) for name, reference in pending.items()}, folder)


def _reply(reference: Any) -> bytes | str:
    try:
        reply: bytes | str = ray.get(reference)
    except ray.exceptions.RayError as error:
        return str(error).strip().rpartition("\n")[2]
    return reply
