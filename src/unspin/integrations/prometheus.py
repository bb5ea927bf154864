"""A collector for `prometheus_client` that answers for a whole service, whichever of its workers is scraped."""

import atexit
import contextlib
import dataclasses
import fcntl
import functools
import json
import multiprocessing
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from unspin.api.metrics import metrics
from unspin.errors import UnspinError
from unspin.launch.counters import REASONS
from unspin.launch.readings import Metrics, Reading, read_processes
from unspin.launch.tally import Tally
from unspin.system import procfs
from unspin.system.process_tree import ProcessTree

try:
    from prometheus_client import REGISTRY, CollectorRegistry
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"{error}: install unspin[prometheus]", name=error.name) from None

_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_FILE_NAME = "unspin.json"  # prometheus_client reads only *.db there
_GAUGES = {
    "active": "1 if unspin's runtime is loaded.",
    "quota_cpus": "The tightest CPU quota.",
}
_COUNTERS = {
    "regions": "OpenMP parallel regions that unspin's runtime ran.",
    "regions_folded": "Regions that ran on fewer threads than their team has members.",
    "regions_run_by_caller": "Regions that the calling thread ran alone.",
    "rescues": "Times that a folded region was handed to all its threads.",
    "threads_created": "Worker threads that the runtime started.",
    "openblas_waits": "Waits in OpenBLAS that lasted long enough to adapt.",
    "cpu_seconds": "CPU time.",
    "work_seconds": "CPU time other than spinning in unspin's waits.",
    "spin_seconds": "Time that threads spent spinning in unspin's waits.",
    "wait_seconds": "Time that threads were ready to run but had no CPU.",
}


class UnspinCollector:
    """Registers itself with `registry`, unless that is None.

    With PROMETHEUS_MULTIPROC_DIR each counter is the sum over all workers, past and present. Without it there is
    nowhere to keep what an ended worker did, so each living process has its own series, with a `pid` label.
    """

    def __init__(self, registry: CollectorRegistry | None = REGISTRY) -> None:
        self._folder = os.environ.get(_FOLDER_VARIABLE) or None
        if self._folder:
            self._folder = os.path.abspath(self._folder)
            if not os.path.isdir(self._folder):
                raise UnspinError(f"{_FOLDER_VARIABLE} is {self._folder}, which is not a folder")
            _keep_last_counts_in(self._folder)
        if registry is not None:
            registry.register(self)

    def describe(self) -> Iterator[Metric]:
        return _families([], None)

    def collect(self) -> Iterator[Metric]:
        pids = [process.pid for process in ProcessTree(_root_of_service()).members()]
        if self._folder:
            whole = _add_to_file(self._folder, pids)
            return _families([({}, whole.to_dict())], whole)
        readings = read_processes(pids)
        return _families([({"pid": str(each.pid)}, _figures_of(each)) for each in readings], Tally().add(readings))


def _root_of_service() -> int:
    """The process whose workers we are: by fork, as gunicorn's, or by multiprocessing, as uvicorn's."""
    parent = multiprocessing.parent_process()
    pid = parent.pid if parent and parent.pid and parent.is_alive() else os.getpid()
    with contextlib.suppress(OSError):
        # A daemon is a fork too, but has left its parent's process group.
        while (stat := procfs.stat(pid)) and stat.forked and stat.parent and os.getpgid(stat.parent) == os.getpgid(pid):
            pid = stat.parent
    return pid


def _add_to_file(folder: str, pids: Sequence[int]) -> Metrics:
    path, draft = Path(folder, _FILE_NAME), Path(folder, f"{_FILE_NAME}.draft")
    try:
        with _locked(folder):
            try:
                tally = Tally(**json.loads(path.read_bytes()))
            except (FileNotFoundError, ValueError, TypeError):
                tally = Tally()
            # Read under the lock: an older reading of a process that is gone would count as a new one.
            whole = tally.add(read_processes(pids))
            draft.unlink(missing_ok=True)
            draft.write_text(json.dumps(dataclasses.asdict(tally)))
            draft.replace(path)
    except OSError as error:
        raise UnspinError(f"cannot keep unspin's counters in {folder}: {error.strerror}") from None
    return whole


@contextlib.contextmanager
def _locked(folder: str) -> Iterator[None]:
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # closing is not enough if another thread has forked meanwhile
    finally:
        os.close(lock)


@functools.cache
def _keep_last_counts_in(folder: str) -> None:
    @atexit.register
    def keep() -> None:
        with contextlib.suppress(UnspinError):
            _add_to_file(folder, [os.getpid()])


def _figures_of(reading: Reading) -> dict[str, Any]:
    if reading.pid == os.getpid():
        return metrics().to_dict()
    # These two rise steadily only in one tally. Each worker's would differ, and the series would go back and forth.
    return Tally().add([reading]).to_dict() | {"work_seconds": None, "wait_seconds": None}


def _families(series: Sequence[tuple[dict[str, str], dict[str, Any]]], whole: Metrics | None) -> Iterator[Metric]:
    for name, meaning in _GAUGES.items():
        value = getattr(whole, name, None)
        yield GaugeMetricFamily(f"unspin_{name}", meaning, None if value is None else float(value))
    # A cgroup is throttled as a whole, so this is never given by process.
    meaning = "Time that the CPU quota held the cgroup back, summed over CPUs."
    yield CounterMetricFamily("unspin_throttled_seconds", meaning, whole.throttled_seconds if whole else None)
    for name, meaning in _COUNTERS.items():
        family = CounterMetricFamily(f"unspin_{name}", meaning)
        for labels, figures in series:
            if (value := figures[name]) is not None:
                family.add_sample(f"{family.name}_total", labels, value)
        yield family
    family = CounterMetricFamily("unspin_passed_through", "Regions that went to the program's own OpenMP runtime.")
    for labels, figures in series:
        for reason in REASONS:
            count = figures["pass_through_reasons"].get(reason, 0)
            family.add_sample(f"{family.name}_total", labels | {"reason": reason}, count)
    yield family
