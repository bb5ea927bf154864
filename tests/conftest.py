"""The rules of the whole suite: which tier a test is in, and that in CI a skip is a failure."""

import os
import platform
import re
import signal

import pytest

import tests.support.once  # noqa: F401 (before any worker starts, so that all share its folder)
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
