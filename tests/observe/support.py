"""Runs the test programs under `unspin doctor`, and reads back what it saw."""

import contextlib
import functools
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import pytest

from tests.support.commands import clean_environment, unspin
from tests.support.compiling import build
from tests.support.waiting import TIMEOUT, wait_for
from unspin.observe import observe_command, observe_pid, sampler
from unspin.record.storage import decode_record, encode_record, load_record
from unspin.rules import judge
from unspin.system import procfs
from unspin.system.budget import read_budget

PROGRAMS = Path(__file__).parent / "programs"
BUDGET = read_budget(environ={})
PASSIVE = {"OMP_WAIT_POLICY": "passive"}
needs_two_cpus = pytest.mark.skipif(BUDGET.threads < 2, reason="needs two CPUs")
# The observer times a sample of the regions. With fewer, its fixed random sequence can miss most of the tiny ones.
TINY_REGIONS = 2000
# These say that threads waited for a CPU, which other load makes true of a healthy program.
FROM_LOAD = {"crowded-openmp", "crowded-openblas", "pools-fight"}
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


@contextlib.contextmanager
def watching_until(until, send=None):
    """Within it, a watch ends as at --duration once `until(tree)` holds, so that no test has to guess how long to look.

    With `send`, `until` gives a process, which gets that signal and ends before the watch goes on.
    """

    def watch(tree, duration, interruptions, has_ended):
        found = None

        def is_over():
            nonlocal found
            if until and not found and (found := until(tree)) and send:
                os.kill(found.pid, send)
                wait_for(lambda: not (stat := procfs.stat(found.pid)) or stat.has_ended)
            return has_ended() or bool(found and not send)

        assert sampler.watch(tree, duration, interruptions, is_over) == "ended", "the watch ran out of time"
        assert found or not until, "the program ended before the awaited state"
        return "ended" if has_ended() else "timed out"

    with mock.patch("unspin.observe.command.watch", watch), mock.patch("unspin.observe.attach.watch", watch):
        yield


def seen(count=1, **facts):
    """An `until` that awaits so many processes with these values in the record, and gives the root or the first."""

    def until(tree):
        alive = sorted(tree.live.values(), key=lambda watched: watched.pid != tree.root)
        found = [each for each in alive if all(getattr(each.process, name) == facts[name] for name in facts)]
        return found[0] if len(found) >= count else None

    return until


def asleep(count=1, **facts):
    return seen(count, stalled=True, **facts)


def hung_child(tree):
    """Asleep for long enough to be suspected where its wait has a timeout."""
    child = asleep(forked=True)(tree)
    return child if child and child.process.stalled_seconds >= 1 else None


HANG = {"until": hung_child, "send": signal.SIGALRM}


def wait_for_threads(pid, count):
    """Until there are so many, and each has run. Before that, a thread does not show which library started it."""

    def have_run():
        stats = [procfs.stat(pid, tid) for tid in procfs.thread_ids(pid)]
        return len(stats) == count and all(stat and (stat.state == "S" or stat.cpu_seconds) for stat in stats)

    wait_for(have_run)


def pools_of(tree):
    return [account.use for watched in tree.live.values() for account in watched.ledger.accounts.values()]


def observe(*command, env=None, until=None, send=None):
    """The record as it is saved. Watching from this process spares each test the start of the command line."""
    with watching_until(until, send):
        record = observe_command(list(map(str, command)), TIMEOUT, clean_environment(**(env or {})))
    return decode_record(encode_record(record))


def attach(process, until, send=None):
    with watching_until(until, send):
        return decode_record(encode_record(observe_pid(process.pid, TIMEOUT)))


def habit(*arguments, **options):
    return observe(program(), *arguments, **options)


def faults(record):
    """The warnings and errors, by rule, but for the one that other load brings on any team."""
    found = (finding for finding in judge(record) if finding.severity != "info")
    return {finding.rule: finding for finding in found if finding.rule != "crowded-openmp"}


def own_faults(record):
    """Those that do not depend on what else the machine runs."""
    return {rule: finding for rule, finding in faults(record).items() if rule not in FROM_LOAD}


def only_fault(record, rule):
    found = faults(record)
    assert rule in found and own_faults(record).keys() <= {rule}, list(found)
    return found[rule]


def serial_children(record):
    """At any severity, which follows the CPUs that the children got, and so the machine's load."""
    return [finding for finding in judge(record) if finding.rule == "serial-after-fork"]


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
