import os
import resource
import selectors
import subprocess

import pytest

from tests.experiments.helpers import ON_ONE_THREAD, checks_of, is_alive, numbers_in, report_of, shell
from tests.experiments.scripted_clock import skip
from tests.support.commands import PYTHON, UNSPIN, clean_environment, run, unspin
from tests.support.waiting import wait_for
from unspin.experiments.trial.job import Job
from unspin.experiments.trial.runner import Progress, Runner
from unspin.experiments.trial.settings import Settings
from unspin.system.subreaper import Child, Invocation

# Leaves its session, its parent and its environment behind.
ESCAPING = "(setsid env -i /bin/sh -c 'trap \"\" TERM; echo $$ >> pids; exec sleep 600' &)"


def test_a_hung_run_has_its_whole_tree_ended_and_no_other_process():
    with subprocess.Popen(["sleep", "600"]) as bystander:
        try:
            hang = f"{ESCAPING}; until [ -s pids ]; do sleep 0.01; done; echo $$ >> pids; {skip(5)}; sleep 600"
            script = f"if {ON_ONE_THREAD}; then {hang}; fi; echo 1"
            report = report_of("verify", "--quick", "--timeout", 4, *shell(script))
            assert bystander.poll() is None
        finally:
            bystander.kill()
    assert checks_of(report)["1 thread"]["cause"] == "hang"
    assert [is_alive(pid) for pid in numbers_in("pids")] == [False, False]


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_the_run_ends_with_unspin(ending):
    command = [UNSPIN, "verify", *shell(f"{ESCAPING}; echo $$ >> pids; sleep 600")]
    with subprocess.Popen(command, env=clean_environment()) as process:
        wait_for(lambda: len(numbers_in("pids")) == 2)
        getattr(process, ending)()
    wait_for(lambda: not any(map(is_alive, numbers_in("pids"))))
    assert process.returncode == {"terminate": 130, "kill": -9}[ending]


@pytest.mark.timeout(60)
def test_an_interrupt_that_loses_the_report_of_the_start_still_ends_the_run():
    invocation = Invocation.of_shell("echo $$ >> pids; exec sleep 600", clean_environment())
    with selectors.DefaultSelector() as selector:
        child = Child(invocation, selector, print, print, False)
        ((key, _),) = selector.select()
        assert os.read(key.fd, 100).startswith(b"started")
        (pid,) = wait_for(lambda: numbers_in("pids"))
        child.finish()
    assert not is_alive(pid)


def test_a_runs_cpu_time_counts_its_childrens_work_and_not_its_sleep():
    def used_by_children():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    work = "import time\nwhile time.process_time() < 0.11: pass"
    job = Job(["sh", "-c", '"$0" -S -c "$1"; sleep 0.3', PYTHON, work])
    before = used_by_children()
    outcome = Runner(job, clean_environment(), ".", Progress()).kept_run(Settings(), "first")
    assert 0.1 < outcome.cpu_seconds <= used_by_children() - before


@pytest.mark.parametrize("name", ["verify", "tune"])
def test_a_first_run_that_fails_gives_its_error_at_once(name):
    result = unspin(name, *shell("echo 1 >> runs; echo no such data set >&2; exit 3"), check=False)
    assert result.returncode == 2
    assert "exited with status 3\nno such data set" in result.stderr
    assert numbers_in("runs") == [1]


def test_a_gigabyte_of_output_is_read_in_little_memory():
    script = f"""
from unspin.experiments.trial.job import Job
from unspin.experiments.trial.runner import Runner, Progress
from unspin.experiments.trial.settings import Settings
job = Job(["sh", "-c", "yes step done | head -c 600000000; head -c 400000000 /dev/zero"])
outcome = Runner(job, {{"PATH": {os.defpath!r}}}, ".", Progress()).kept_run(Settings(), "first")
print(outcome.lines, next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""
    lines, kilobytes = map(int, run(PYTHON, "-c", script).stdout.split())
    assert lines == 60_000_000
    assert kilobytes < 150_000


def test_a_change_in_the_unkept_middle_of_long_output_is_noticed():
    filler = f"yes {'ab ' * 300} | head -n 76000"
    script = f"{filler}; if {ON_ONE_THREAD}; then echo a; else echo b; fi; {filler} | head -n 3000"
    check = checks_of(report_of("verify", "--quick", *shell(script)))["1 thread"]
    assert check["difference"]["where"] == "the middle of standard output"


def test_neither_command_loads_numpy_or_starts_a_thread():
    script = """
import os, sys
from unspin.cli import main
for sys.argv in (["unspin", name, "-o", "report.html", "echo", "1"] for name in ("verify", "tune")):
    try:
        main()
    except SystemExit as exit:
        print(exit.code, "numpy" in sys.modules, len(os.listdir("/proc/self/task")))
"""
    assert run(PYTHON, "-c", script).stdout == "0 False 1\n" * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("verify", "no-such-program"), "command not found"),
        (("verify", "--check", "(", "true"), "not a valid regular expression"),
        (("verify", "--check", "loss", "true"), "--check matched nothing"),
        (("verify", "--check-file", "*.npy", "true"), "matches no file"),
        (("verify", "--until", "x*", "true"), "matches even an empty line"),
        (("verify", "--rtol", "nan", "true"), "--rtol takes a finite number"),
        (("verify", "--duration", "-1", "true"), "above 0"),
        (("verify", "--load", "true", "true"), "--load needs --ready"),
        (("verify", "--ready", "up", "true"), "before it printed a --ready line"),
        (("verify", "--ready", "up", "--timeout", "0.5", "sleep", "600"), "printed no --ready line"),
        (("verify", "--ready", "up", "--load", "exit 7", *shell("echo up; sleep 600")), "--load command exited"),
        (("verify", "--prepare", "exit 4", "true"), "--prepare command exited with status 4"),
        (("verify", "-o", "missing/report.json", "true"), "no folder missing"),
        (("tune", "--param", "workers", "true"), "NAME=VALUE"),
        (("tune", "--param", "workers=1,2", "true"), "put {workers} in the command"),
        (("tune", "--maximize", "true"), "--maximize needs --metric"),
        (("tune", "--metric", r"rate (\S+)", "echo", "rate 1,5"), "found no number"),
        (("tune", "--copies", "0", "true"), "--copies takes"),
        (("tune", "--duration", "0.2", "sleep", "600"), "printed no line within --duration"),
    ],
)
def test_mistakes_are_named(arguments, message):
    result = unspin(*arguments, check=False)
    assert result.returncode in (2, 127)
    assert message in result.stderr
    assert "Traceback" not in result.stderr
