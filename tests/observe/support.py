"""Runs the test programs under `unspin doctor`, and reads back what it saw."""

import contextlib
import functools
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.commands import clean_environment, unspin
from tests.support.compiling import build
from unspin.record.storage import load_record
from unspin.rules import judge
from unspin.system.budget import read_budget

PROGRAMS = Path(__file__).parent / "programs"
BUDGET = read_budget(environ={})
PASSIVE = {"OMP_WAIT_POLICY": "passive"}
needs_two_cpus = pytest.mark.skipif(BUDGET.threads < 2, reason="needs two CPUs")
_FROM_LOAD = {"crowded-openblas", "pools-fight", "spin-waste", "tiny-regions"}
_built = tempfile.TemporaryDirectory(prefix="unspin-test-")


@functools.cache
def program(source="habits.c", *flags, compiler=None):
    folder = Path(tempfile.mkdtemp(dir=_built.name))
    name = f"lib{Path(source).stem}.so" if "-shared" in flags else Path(source).stem
    return build(PROGRAMS / source, folder / name, *flags, compiler=compiler)


def plugin():
    return program("plugin.cpp", "-shared", "-fPIC")


def doctor(*arguments, **options):
    """The record, and the result of the command line."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "record.json"
        result = unspin(
            "doctor", "--save", path, "--output", Path(folder) / "report.txt", *arguments, check=False, **options
        )
        assert path.exists() and not re.search(r'File ".*/unspin/', result.stderr), result.stderr
        return load_record(path), result


def observe(*command, duration=None, **options):
    return doctor(*(["--duration", duration] if duration else []), "--", *command, **options)[0]


def habit(*arguments, **options):
    return observe(program(), *arguments, **options)


def faults(record):
    """The warnings and errors, by rule, but for the one that other load brings on any team."""
    found = (finding for finding in judge(record) if finding.severity != "info")
    return {finding.rule: finding for finding in found if finding.rule != "crowded-openmp"}


def own_faults(record):
    """Those that do not depend on what else the machine runs."""
    return {rule: finding for rule, finding in faults(record).items() if rule not in _FROM_LOAD}


def only_fault(record, rule):
    found = faults(record)
    assert rule in found and own_faults(record).keys() <= {rule}, list(found)
    return found[rule]


def pool_of(process, name):
    return next(use for use in process.pools if use.pool == name)


@contextlib.contextmanager
def running(*command, env=None):
    """Starts a command that prints a line when it is ready, and kills its tree afterwards."""
    words = [str(word) for word in command]
    options = {"env": clean_environment(**(env or {})), "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(words, text=True, **options) as process:
        try:
            process.first_line = process.stdout.readline().strip()
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
