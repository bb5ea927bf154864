"""`unspin doctor --pid` and `unspin top`, on trees that unspin did not start."""

import os
import pty
import shutil
import signal
import subprocess
from types import SimpleNamespace

import pytest

from tests.observe.support import (
    PASSIVE,
    asleep,
    attach,
    doctor,
    faults,
    plugin,
    pool_of,
    pools_of,
    program,
    running,
    seen,
    wait_for_threads,
)
from tests.support.cgroups import cpu_quota
from tests.support.commands import PYTHON, UNSPIN, run, unspin
from tests.support.waiting import wait_for
from unspin.diagnosis import top_view
from unspin.observe.ledger import Ledger
from unspin.record.model import Process
from unspin.record.storage import load_record
from unspin.rules._shared.measures import BRIEF_SECONDS
from unspin.system import procfs


def test_threads_are_booked_to_their_pools_and_the_process_is_left_alone():
    script = (
        f"import ctypes, threading, time; plugin = ctypes.CDLL({str(plugin())!r}); plugin.start_thread(100)\n"
        "plugin.team_size(); threading.Thread(target=time.sleep, args=[100]).start(); print(flush=True)"
    )
    with running(PYTHON, "-c", script, env={**PASSIVE, "OMP_NUM_THREADS": 3}) as process:
        wait_for_threads(process.pid, 5)
        record = doctor("--pid", process.pid, "--duration", 0.1)[0]
        assert process.poll() is None
    if any("does not let us" in note for note in record.notes):
        pytest.skip("this system keeps other processes' memory private")
    threads = {use.library.partition(".")[0]: use.peak_threads for use in record.processes[0].pools}
    assert (threads["libgomp"], threads["libplugin"]) == (2, 1)
    assert pool_of(record.processes[0], "python").peak_threads == 1
    assert record.variables["OMP_NUM_THREADS"] == "3"


def test_only_the_time_watched_counts():
    script = "import time\nwhile time.process_time() < 0.1: pass\nprint(flush=True); time.sleep(100)"
    with running(PYTHON, "-c", script) as process:
        wait_for(lambda: procfs.stat(process.pid).state == "S" and procfs.wait_channel(process.pid) != b"0")
        record = attach(process, asleep())
    assert record.run.cpu_seconds == 0
    assert record.processes[0].stalled
    assert not faults(record)


def test_a_child_that_hung_after_a_fork_is_found():
    with running(program(), "fork", "team", env=PASSIVE) as process:
        assert faults(attach(process, asleep(forked=True)))["fork-after-pool"].pids == (int(process.first_line),)


def test_churn_shows_from_outside():
    def has_met_many(tree):
        tree.sample()  # each sample meets a few of the threads, or none
        return any(use.short_lived >= max(20, 4 * tree.now(), 4 * use.peak_threads) for use in pools_of(tree))

    with running(program(), "churn", 10**9, env=PASSIVE) as process:
        record = attach(process, has_met_many)
    if any("does not let us" in note for note in record.notes):
        pytest.skip("this system keeps other processes' memory private")
    assert list(faults(record)) == ["thread-churn"]


def test_an_idle_pool_of_forked_workers_is_not_a_hang():
    script = (
        f"import ctypes, multiprocessing, time; ctypes.CDLL({str(plugin())!r}).team_size()\n"
        "pool = multiprocessing.get_context('fork').Pool(3); print(flush=True); time.sleep(100)"
    )
    with running(PYTHON, "-c", script, env=PASSIVE) as process:
        record = attach(process, asleep(4))
    assert len(record.processes) == 4
    assert not faults(record)


def test_the_budget_and_throttling_come_from_the_targets_own_cgroup():
    def is_throttled_at_work(tree):
        workers = (use for use in pools_of(tree) if use.pool == "gnu-openmp" and use.cpu_seconds >= 0.4)
        is_throttled = tree.live[tree.root].process.throttled_seconds
        # Well past the least that the rule counts as a fault.
        return is_throttled and any(use.active_seconds >= 2 * BRIEF_SECONDS for use in workers)

    with cpu_quota(0.2) as prefix, running(*prefix, program(), "busy", 200, env={"OMP_NUM_THREADS": 2}) as process:
        record = attach(process, is_throttled_at_work)
    assert record.budget.quota_cpus == 0.2
    assert record.run.throttled_seconds > 0
    assert list(faults(record)) == ["threads-exceed-budget"]


def test_a_process_that_ends_meanwhile_still_gives_a_record():
    with running(program(), "sleep", 100) as process:
        record = attach(process, seen(), send=signal.SIGTERM)
    assert record.run.ending == "vanished"
    assert "ended while" in record.notes[0]


@pytest.mark.parametrize("command", [("doctor", "--pid"), ("top",)])
def test_a_vanished_pid_gets_a_clear_message(command):
    pid = run("sh", "-c", "echo $$").stdout.strip()
    result = unspin(*command, pid, check=False)
    assert (result.returncode, result.stderr) == (2, f"unspin: there is no process with PID {pid}: it may have ended\n")


def test_denied_entries_get_a_clear_note(tmp_path):
    if os.geteuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("root may read everything, and setpriv is not installed")
    unprivileged = ["setpriv", "--bounding-set=-sys_ptrace,-sys_admin,-perfmon", "--inh-caps=-all"] * (
        os.geteuid() == 0
    )
    with running(program(), "private", 100) as process:
        arguments = ("--pid", process.pid, "--duration", 0.2, "--save", tmp_path / "saved")
        result = run(*unprivileged, UNSPIN, "doctor", *arguments)
    assert "denied" in result.stdout
    assert load_record(tmp_path / "saved").processes[0].name == "habits"


def test_top_lists_each_process_and_pool():
    def workers(lines):
        """Their threads, CPU use and wait in each update."""
        return ([*map(int, line.split()[-3:])] for line in lines if "GNU OpenMP" in line or " other " in line)

    with running("sh", "-c", '"$0" busy 200; true', program(), env={"OMP_NUM_THREADS": 2}) as process:
        wait_for_threads(int(process.first_line), 2)
        output = unspin("top", process.pid, "--interval", 0.1).stdout
        with running(UNSPIN, "top", process.pid, "--interval", 0.1, "-n", 500) as top:
            assert any(used for _, used, _ in workers(top.stdout))
    assert "Processes: 2   Threads: 3" in output
    assert [threads for threads, _, _ in workers(output.splitlines())] == [1]
    assert "\x1b" not in output


def test_top_gives_use_and_wait_in_percent_of_the_last_interval():
    ledger = Ledger(os.getpid())
    ledger.add(os.getpid(), ledger.account("libgomp.so.1", "gnu-openmp", "libgomp.so.1"), "worker")
    for times in (procfs.Times(0.1, 0.4), procfs.Times(1.6, 0.9)):
        ledger.book({os.getpid(): times}, seconds=2, available_cpus=2)
    (row,) = top_view._rows(SimpleNamespace(pid=7, process=Process(pid=7, name="job"), ledger=ledger))
    assert row == ("7", "job", "GNU OpenMP", "libgomp.so.1", "1", "75", "25", "")


def test_top_updates_a_terminal_in_place_and_keeps_names_as_text():
    script = "import time; open('/proc/self/comm', 'w').write('[red]\\x1b]0;x\\a'); print(flush=True); time.sleep(100)"
    ours, theirs = pty.openpty()
    with running(PYTHON, "-c", script) as process, open(ours, "rb", buffering=0) as screen:
        command = [UNSPIN, "top", str(process.pid), "--interval", "0.1", "-n", "2"]
        subprocess.run(
            command, stdout=theirs, env=os.environ | {"TERM": "xterm", "COLUMNS": "120"}, check=True, timeout=60
        )
        os.write(theirs, b"END")
        os.close(theirs)
        output = b""
        while not output.endswith(b"END"):
            output += screen.read(65536)
    assert output.count(b"Processes: 1") >= 2
    assert b"\x1b[2K" in output
    assert b"[red]\\x1b]0;x\\x07" in output


def test_top_says_when_the_process_has_ended():
    with (
        running(program(), "sleep", 100) as process,
        running(UNSPIN, "top", process.pid, "--interval", 0.1, "-n", 1000) as top,
    ):
        process.kill()
        assert top.stdout.read().endswith(f"Process {process.pid} has ended.\n")
        assert top.wait() == 0
