"""The rules of the whole suite: which tier a test is in, which tests run alone, and that in CI a skip is a failure."""

import fcntl
import os
import platform
import re
import signal

import pytest

from tests.support.once import STORE
from tests.support.tiers import is_slow

# What a skip may say in CI, and why no installation can cure it.
EXCUSED_SKIPS = {
    "root is exempt from this limit": "a run is either root's or not",
    "needs root, and an installation that other users can read": "a run is either root's or not",
    r"cannot make a \w+ (cgroup|namespace)|no \w+ cgroup is visible": "containers withhold these privileges",
    "keeps other processes' memory private": "the kernel's ptrace setting is the host's",
}
if platform.machine() != "x86_64":
    EXCUSED_SKIPS["x86-64|aarch64|intel|mkl|tbb"] = "these toolchains and libraries are for x86-64 machines"


def pytest_configure():
    # A shell starts its background jobs with SIGINT ignored. The programs under test would inherit that, and OpenBLAS,
    # which ends a program by that signal, would hang instead.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if is_slow(item.nodeid):
            item.add_marker(pytest.mark.heavy)


@pytest.hookimpl(wrapper=True, tryfirst=True)  # so that waiting does not count against the timeout
def pytest_runtest_protocol(item):
    with open(STORE / "queue", "w") as queue, open(STORE / "machine", "w") as machine:
        fcntl.flock(queue, fcntl.LOCK_EX)  # or a stream of other tests would keep one that runs alone waiting
        fcntl.flock(machine, fcntl.LOCK_EX if item.get_closest_marker("alone") else fcntl.LOCK_SH)
        fcntl.flock(queue, fcntl.LOCK_UN)
        try:
            return (yield)
        finally:
            fcntl.flock(machine, fcntl.LOCK_UN)  # a forked child may still have the file open


def _fail_unexcused_skip(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        _, _, reason = report.longrepr
        if not any(re.search(pattern, reason) for pattern in EXCUSED_SKIPS):
            report.outcome = "failed"
            report.longrepr = f"{reason}\nIn CI, have .ci/run supply this, or excuse it in tests/conftest.py."
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)  # so that it sees the report last
def pytest_runtest_makereport():
    return _fail_unexcused_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_unexcused_skip((yield))
