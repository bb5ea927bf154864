"""`unspin doctor --pid` and `unspin top`, on trees that unspin did not start."""

import os
import pty
import shutil
import subprocess

import pytest

from tests.observe.support import PASSIVE, doctor, faults, plugin, pool_of, program, running
from tests.support.cgroups import cpu_quota
from tests.support.commands import PYTHON, UNSPIN, run, unspin
from unspin.record.storage import load_record


def watch(process, duration=1):
    return doctor("--pid", process.pid, "--duration", duration)[0]


def test_threads_are_booked_to_their_pools_and_the_process_is_left_alone():
    script = (
        f"import ctypes, threading, time; plugin = ctypes.CDLL({str(plugin())!r}); plugin.start_thread(100)\n"
        "plugin.team_size(); threading.Thread(target=time.sleep, args=[100]).start(); print(flush=True)"
    )
    with running(PYTHON, "-c", script, env={**PASSIVE, "OMP_NUM_THREADS": 3}) as process:
        record = watch(process, 0.3)
        assert process.poll() is None
    if any("does not let us" in note for note in record.notes):
        pytest.skip("this system keeps other processes' memory private")
    threads = {use.library.partition(".")[0]: use.peak_threads for use in record.processes[0].pools}
    assert (threads["libgomp"], threads["libplugin"]) == (2, 1)
    assert pool_of(record.processes[0], "python").peak_threads == 1
    assert record.variables["OMP_NUM_THREADS"] == "3"


def test_only_the_time_watched_counts():
    script = "import time\nwhile time.process_time() < 0.3: pass\nprint(flush=True); time.sleep(100)"
    with running(PYTHON, "-c", script) as process:
        record = watch(process, 0.5)
    assert record.run.cpu_seconds < 0.05
    assert record.processes[0].stalled
    assert not faults(record)


def test_a_child_that_hung_after_a_fork_is_found():
    with running(program(), "fork", "team", env=PASSIVE) as process:
        assert faults(watch(process))["fork-after-pool"].pids == (int(process.first_line),)


def test_churn_shows_from_outside():
    with running(program(), "churn", 10**9, env=PASSIVE) as process:
        record = watch(process, 3)
    if any("does not let us" in note for note in record.notes):
        pytest.skip("this system keeps other processes' memory private")
    assert list(faults(record)) == ["thread-churn"]


def test_an_idle_pool_of_forked_workers_is_not_a_hang():
    script = (
        f"import ctypes, multiprocessing, time; ctypes.CDLL({str(plugin())!r}).team_size()\n"
        "pool = multiprocessing.get_context('fork').Pool(3); print(flush=True); time.sleep(100)"
    )
    with running(PYTHON, "-c", script, env=PASSIVE) as process:
        record = watch(process)
    assert len(record.processes) == 4
    assert not faults(record)


def test_the_budget_and_throttling_come_from_the_targets_own_cgroup():
    with cpu_quota(0.3) as prefix, running(*prefix, program(), "busy", 30, env={"OMP_NUM_THREADS": 2}) as process:
        record = watch(process, 2)
    assert record.budget.quota_cpus == 0.3
    assert record.run.throttled_seconds > 0
    assert list(faults(record)) == ["threads-exceed-budget"]


def test_a_process_that_ends_meanwhile_still_gives_a_record():
    script = "import sys, time; print(flush=True); time.sleep(4)"
    with running(PYTHON, "-c", script) as process:
        record = watch(process, 100)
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
    with running("sh", "-c", '"$0" busy 30; true', program(), env={"OMP_NUM_THREADS": 2}) as process:
        output = unspin("top", process.pid, "--interval", 0.5).stdout
    assert "Processes: 2   Threads: 3" in output
    (row,) = [line.split() for line in output.splitlines() if "GNU OpenMP" in line or " other " in line]
    threads, used, waiting = map(int, row[-3:])
    assert threads == 1
    assert used + waiting > 50
    assert "\x1b" not in output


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
    with running(PYTHON, "-c", "import time; print(flush=True); time.sleep(4)") as process:
        output = unspin("top", process.pid, "--interval", 0.2, "-n", 1000).stdout
    assert output.endswith(f"Process {process.pid} has ended.\n")
