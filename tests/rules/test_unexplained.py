"""A program that crashed, failed or hung never gets an all-clear, and one that ended well keeps it."""

import json
import os
import signal

import msgspec
import pytest

import unspin
from tests.observe.support import (
    PASSIVE,
    TIMEOUT,
    asleep,
    attach,
    doctor,
    faults,
    habit,
    observe,
    pools_of,
    program,
    running,
    seen,
    watching_until,
)
from tests.report.records import run_record
from tests.support.commands import PYTHON
from unspin.diagnosis import Diagnosis
from unspin.record.model import Ending, Library, Process, Run, ThreadFailure

heavy = pytest.mark.heavy
ALL_CLEAR = "not the problem"
DEADLOCK = "import threading; lock = threading.Lock(); lock.acquire(); lock.acquire()"
LEAVE_AT_SIGNAL = "import signal; signal.signal(signal.SIGUSR1, lambda *_: exit())"


def ended(**facts):
    record = run_record()
    record.run = msgspec.structs.replace(record.run, **{"exit_code": None, **facts})
    return record


def unexplained(record):
    diagnosis = Diagnosis(record)
    assert diagnosis.outcome == diagnosis.redacted().outcome == "unexplained"
    assert diagnosis.verdict.startswith("Unexplained: ")
    return faults(record)["unexplained"]


@pytest.mark.parametrize("output_format", ["text", "json", "markdown", "html"])
def test_every_format_says_so(output_format):
    report = Diagnosis(ended(ending="signalled", signal="SIGABRT")).render(output_format)
    assert "Unexplained: the program died of SIGABRT" in report
    assert "Seen: " in report and "Not seen: " in report
    assert ALL_CLEAR not in report


def test_a_fault_that_only_wastes_time_explains_no_crash():
    record = ended(ending="signalled", signal="SIGSEGV")
    use = record.processes[0].pools[0]
    use.cpu_seconds = use.spin_seconds = 2
    assert list(faults(record)) == ["unexplained", "spin-waste"]
    assert "1 threading fault found, but no finding accounts for that" in Diagnosis(record).verdict


@pytest.mark.parametrize(("crashed", "expected"), [(None, "faults"), (11, "unexplained")])
def test_a_fatal_fault_explains_its_own_process_only(crashed, expected):
    record = ended(exit_code=1, endings=[Ending(pid=crashed, parent=10, signal="SIGSEGV")] if crashed else [])
    record.processes[0].failure = ThreadFailure(pids_max=5, pids_refusals=1)
    assert Diagnosis(record).outcome == expected


@pytest.mark.parametrize(
    ("facts", "expected"),
    [({"ending": "signalled", "signal": "SIGABRT"}, "faults"), ({"exit_code": 3}, "unexplained")],
)
def test_clashing_runtimes_explain_an_abort_and_no_exit_status(facts, expected):
    record = ended(**facts)
    record.processes[0].libraries = [Library(name=name, pool="llvm-openmp", openmp="llvm") for name in "ab"]
    assert Diagnosis(record).outcome == expected


@pytest.mark.parametrize(
    "facts",
    [
        {"ending": "stopped", "signal": "SIGTERM"},
        {"ending": "interrupted", "exit_code": 130},
        {"ending": "vanished"},
        {"exit_code": 0, "hidden_processes": 1},
        {"exit_code": 0, "unknown_endings": 1},
    ],
)
def test_what_was_not_seen_is_not_cleared(facts):
    diagnosis = Diagnosis(ended(**facts))
    assert (diagnosis.outcome, diagnosis.findings) == ("inconclusive", [])
    assert ALL_CLEAR not in diagnosis.verdict


def test_an_old_record_of_a_hang_is_unexplained():
    record = run_record()
    record.run, record.processes[0].stalled = Run(seconds=9, ending="stopped", signal="SIGTERM"), True
    assert "at the time limit" in unexplained(record).summary


@heavy
def test_a_program_that_the_observer_cannot_enter_is_not_cleared():
    assert Diagnosis(observe("true", env={"UNSPIN_DISABLE": 1})).outcome == "inconclusive"


@heavy
def test_the_status_is_the_commands_and_fail_on_sees_a_childs_crash():
    assert doctor("--", program(), "crash", int(signal.SIGSEGV))[1].returncode == 128 + signal.SIGSEGV
    wrapped = ("--", "sh", "-c", f'"$0" crash {signal.SIGSEGV:d}; true', program())
    assert doctor(*wrapped)[1].returncode == 0
    result = doctor("--fail-on", "error", *wrapped)[1]
    assert result.returncode == 1


@heavy
@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("sys.exit(3)", "the program exited with status 3"),
        ("os.fork() or os.abort(); os.wait()", "died of SIGABRT"),
        ("os.fork() or os.abort(); os.waitid(os.P_ALL, 0, os.WEXITED)", "died of SIGABRT"),
        ("os.system('kill -SEGV $$')", "died of SIGSEGV"),
        ("subprocess.run([sys.executable, '-c', 'exit(1)'])", "exited with status 1"),
        ("subprocess.run(['timeout', '0.2', 'sleep', '9'])", "exited with status 124"),
    ],
)
def test_a_failure_is_reported_whatever_the_parent_makes_of_it(script, words):
    assert words in unexplained(observe(PYTHON, "-c", f"import os, subprocess, sys; {script}")).summary


@heavy
@pytest.mark.parametrize(
    ("script", "number", "words"),
    [(DEADLOCK, signal.SIGTERM, "lock"), ("import time; time.sleep(200)", signal.SIGKILL, "SIGKILL")],
)
def test_a_child_that_is_killed_in_its_sleep(script, number, words):
    parent = f"from multiprocessing import Process; child = Process(target=exec, args=[{script!r}]); child.start()"
    record = observe(PYTHON, "-c", f"{parent}; child.join()", until=asleep(forked=True), send=number)
    assert words in unexplained(record).summary


@heavy
def test_a_hung_child_that_its_parent_leaves_behind():
    script = f"import os, time; {LEAVE_AT_SIGNAL}; os.fork() or (os.closerange(0, 3), exec({DEADLOCK!r}))"
    record = observe(PYTHON, "-c", f"{script}; time.sleep(200)", until=asleep(2), send=signal.SIGUSR1)
    os.kill(record.processes[1].pid, signal.SIGKILL)
    assert "hangs" in unexplained(record).summary


@heavy
def test_a_crash_is_not_lost_among_failing_probes():
    script = f'for i in $(seq 700); do (exit 1); done; "$0" crash {signal.SIGBUS:d}; true'
    assert "SIGBUS" in unexplained(observe("sh", "-c", script, program(), env=PASSIVE)).summary


@heavy
@pytest.mark.parametrize(("script", "severity"), [(DEADLOCK, "error"), ("import time; time.sleep(200)", "warning")])
def test_a_program_that_sleeps_at_the_time_limit(script, severity):
    assert unexplained(observe(PYTHON, "-c", script, until=asleep())).severity == severity


@heavy
def test_a_program_that_computes_at_the_time_limit_gets_no_finding_and_no_all_clear():
    env = {"OMP_NUM_THREADS": 1, "SLURM_CPUS_PER_TASK": 1}
    record = habit("alone", 200, env=env, until=lambda tree: any(use.cpu_seconds > 0.4 for use in pools_of(tree)))
    diagnosis = Diagnosis(record)
    assert (diagnosis.outcome, diagnosis.findings) == ("inconclusive", [])


@heavy
@pytest.mark.parametrize("address", ["socket.AF_INET, ('127.0.0.1', 0)", "socket.AF_UNIX, ''"], ids=["tcp", "unix"])
def test_an_idle_server_at_the_time_limit_gets_no_finding(address):
    script = f"import socket; kind, at = {address}; s = socket.socket(kind); s.bind(at); s.listen(); s.accept()"
    diagnosis = Diagnosis(observe(PYTHON, "-c", script, until=asleep()))
    assert (diagnosis.outcome, diagnosis.findings) == ("inconclusive", [])
    assert "this server was stopped" in diagnosis.verdict


@pytest.mark.parametrize(("time", "expected"), [(8.9, "inconclusive"), (2, "unexplained")])
def test_workers_that_fail_of_ctrl_c_are_no_trouble(time, expected):
    endings = [Ending(pid=11, parent=10, name="python", time=time, exit_code=1)]
    assert Diagnosis(ended(ending="interrupted", seconds=9, endings=endings)).outcome == expected


@heavy
def test_a_scripts_probes_are_no_trouble():
    assert Diagnosis(observe("sh", "-c", "grep -q nothing /dev/null; false; yes | head -1")).outcome == "clear"


@pytest.mark.parametrize(("seconds", "expected"), [(0.9, "clear"), (1.1, "inconclusive")])
def test_a_watchdog_that_is_ended_soon_is_no_trouble(seconds, expected):
    record = ended(exit_code=0, endings=[Ending(pid=11, parent=10, name="sleep", time=seconds, signal="SIGTERM")])
    record.processes.append(Process(pid=11, parent=10, name="sleep", ended=seconds, stalled=True, awaits="timer"))
    assert Diagnosis(record).outcome == expected


@heavy
@pytest.mark.parametrize(
    ("script", "processes"),
    [
        (f"{LEAVE_AT_SIGNAL}\nwith multiprocessing.Pool(3) as pool: pool.map(abs, [1]); time.sleep(200)", 4),
        (
            "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])\n"
            "waiter = threading.Thread(target=signal.sigwait, args=[[signal.SIGUSR1]]); waiter.start(); waiter.join()",
            1,
        ),
    ],
    ids=["idle-workers", "join"],
)
def test_a_sleep_that_ends_well_is_no_trouble(script, processes):
    command = (PYTHON, "-c", f"import multiprocessing, signal, threading, time\n{script}")
    assert Diagnosis(observe(*command, until=asleep(processes), send=signal.SIGUSR1)).outcome == "clear"


@heavy
@pytest.mark.parametrize(
    ("script", "processes", "expected"),
    [(f"os.fork() or exec({DEADLOCK!r}); os.wait()", 2, "unexplained"), ("time.sleep(200)", 1, "inconclusive")],
)
def test_a_running_tree(script, processes, expected):
    with running(PYTHON, "-c", f"import os, time; print(flush=True); {script}") as process:
        assert Diagnosis(attach(process, asleep(processes))).outcome == expected


@heavy
def test_a_process_that_crashes_while_it_is_watched():
    with running(program(), "sleep", 200) as process, watching_until(seen(), send=signal.SIGSEGV):
        report = json.loads(unspin.doctor(pid=process.pid, duration=TIMEOUT).render("json"))
    assert report["verdict"].startswith("Unexplained: the program died of SIGSEGV")


@heavy
def test_a_watched_block_that_raises():
    with pytest.raises(json.JSONDecodeError), unspin.watch() as report:
        json.loads("")
    assert report.verdict.startswith("Unexplained: the watched block raised ValueError")
