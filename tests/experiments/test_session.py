"""A measured command has the user's session, cgroup and terminal."""

import contextlib
import os
import select
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from tests.experiments.helpers import ONCE_WATCHED, is_alive, numbers_in, report_of, shell
from tests.support.commands import UNSPIN, clean_environment, run
from tests.support.waiting import wait_for

pytestmark = pytest.mark.timeout(120)
DAEMON = "(setsid sh -c 'echo $$ >> pids; exec sleep 600' &)"


@pytest.mark.parametrize("name", ["compare", "verify", "tune", "doctor"])
def test_the_command_runs_in_the_session_and_cgroup_of_its_caller(name):
    place = "echo $(cut -d' ' -f6 /proc/$$/stat) $(cat /proc/self/cgroup) >> places"
    options = ("--metric", r"cost (\d)") if name in ("compare", "tune") else ()
    run("sh", "-c", f'{place}; "$@"', "sh", UNSPIN, name, *options, *shell(f"{place}; echo cost 1 total 4"))
    own, *measured = Path("places").read_text().splitlines()
    assert set(measured) == {own}


def test_a_command_that_signals_its_own_group_does_not_reach_unspin():
    assert report_of("verify", "--quick", *shell("trap '' TERM; kill 0; echo 1"))["conclusion"] == "identical"


def test_the_run_ends_when_unspins_whole_group_is_killed():
    command = [UNSPIN, "verify", *shell(f"{DAEMON}; echo $$ >> pids; sleep 600")]
    with subprocess.Popen(command, env=clean_environment(), process_group=0) as process:
        wait_for(lambda: len(numbers_in("pids")) == 2)
        os.killpg(process.pid, signal.SIGKILL)
    wait_for(lambda: not any(map(is_alive, numbers_in("pids"))))


@contextlib.contextmanager
def at_a_terminal(*arguments):
    keyboard, terminal = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(["setsid", "--ctty", UNSPIN, *arguments], env=clean_environment(), **streams) as process:
        try:
            yield process, keyboard
        finally:
            process.kill()
            os.close(terminal)
            os.close(keyboard)


def test_a_command_can_ask_at_the_terminal_in_every_run():
    script = "stty tostop < /dev/tty; echo name? > /dev/tty; read name < /dev/tty; echo $name | tee -a names"
    with at_a_terminal("verify", "--quick", *shell(f"{script}; trap '' TERM; kill 0")) as (process, keyboard):
        os.write(keyboard, b"7\n" * 5)
        while process.poll() is None:
            if select.select([keyboard], [], [], 0.05)[0]:
                os.read(keyboard, 4096)
    assert (process.returncode, numbers_in("names")) == (0, [7] * 5)


@pytest.mark.parametrize("prompt", ["true", "stty -echo < /dev/tty"])
def test_ctrl_c_ends_everything_and_leaves_the_terminal_as_it_was(prompt):
    script = f"trap '' INT; {ONCE_WATCHED}; {prompt}; {DAEMON}; echo $$ >> pids; sleep 600"
    with at_a_terminal("compare", *shell(script)) as (process, keyboard):
        wait_for(lambda: len(numbers_in("pids")) == 2)
        os.write(keyboard, b"\x03")
        assert process.wait(60) == 130
        assert termios.tcgetattr(keyboard)[3] & termios.ECHO
    assert not any(map(is_alive, numbers_in("pids")))
