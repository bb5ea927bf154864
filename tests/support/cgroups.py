"""A cgroup of the test's own, for real quotas and pids limits."""

import contextlib
import os
import time
import uuid
from pathlib import Path

import pytest

from unspin.system.cgroups import find_hierarchy
from unspin.system.files import SystemFiles


@contextlib.contextmanager
def _own_group(controller, limits_by_version):
    hierarchy = find_hierarchy(SystemFiles(), controller)
    if hierarchy is None:
        pytest.skip(f"no {controller} cgroup is visible")
    folder = Path(hierarchy.folders[0]) / f"unspin-test-{os.getpid()}-{uuid.uuid4().hex[:8]}"
    try:
        try:
            folder.mkdir()
            for name, value in limits_by_version[hierarchy.version].items():
                (folder / name).write_text(str(value))
        except OSError as error:
            pytest.skip(f"cannot make a {controller} cgroup: {error}")
        yield ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(folder / "cgroup.procs")]
    finally:
        _remove(folder)


def _remove(folder):
    deadline = time.monotonic() + 20
    while folder.exists():
        try:
            folder.rmdir()
        except OSError:  # busy until its last process has gone
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def cpu_quota(cpus):
    """Yields the words to put before a command to run it under this quota."""
    quota = int(cpus * 100_000)
    return _own_group("cpu", {1: {"cpu.cfs_period_us": 100_000, "cpu.cfs_quota_us": quota}, 2: {"cpu.max": quota}})


def pids_limit(maximum):
    """Yields the words to put before a command to run it under this limit."""
    return _own_group("pids", {1: {"pids.max": maximum}, 2: {"pids.max": maximum}})
