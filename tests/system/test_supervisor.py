import json
import os
import signal
import subprocess

import psutil
import pytest

from tests.support.commands import UNSPIN, clean_environment, run, unspin
from unspin.system.process_tree import ProcessTree

pytestmark = pytest.mark.timeout(60)


def test_an_orphan_stays_in_the_tree_and_is_killed_when_it_ignores_the_request():
    script = """sh -c 'trap "" TERM; echo $$; exec sleep 600' & read line"""
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        orphan = psutil.Process(int(parent.stdout.readline()))
        tree = ProcessTree(parent.pid)
        assert {member.pid for member in tree.members()} == {parent.pid, orphan.pid}
        parent.stdin.close()
        parent.wait()
        assert tree.members() == [orphan]
        tree.end([signal.SIGTERM, signal.SIGKILL], 0.2)
        assert parent.stdout.read() == b""  # which returns only once the orphan has let go of the pipe


def test_with_stats_a_signal_reaches_the_program_and_its_death_is_ours(tmp_path):
    script = "trap 'echo got it' USR1; echo ready; while :; do sleep 0.05; done"
    command = [UNSPIN, "run", "-q", "--stats", tmp_path / "stats", "sh", "-c", script]
    with subprocess.Popen(command, env=clean_environment(), stdout=subprocess.PIPE, text=True) as launcher:
        assert launcher.stdout.readline() == "ready\n"
        launcher.send_signal(signal.SIGUSR1)
        assert launcher.stdout.readline() == "got it\n"
        launcher.terminate()
        assert launcher.wait() == -signal.SIGTERM
    assert json.loads((tmp_path / "stats").read_text())["regions"] == 0


def test_with_stats_the_program_starts_with_the_signals_that_it_would_have_had(tmp_path):
    ignoring = ("env", "--ignore-signal=CHLD,HUP")
    show = ("grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status")
    assert run(*ignoring, UNSPIN, "run", "--stats", tmp_path / "stats", *show).stdout == run(*ignoring, *show).stdout


@pytest.mark.parametrize("command", [("run", "--stats", os.devnull), ("doctor",), ("verify",)], ids=lambda c: c[0])
def test_every_command_starts_a_script_as_a_shell_would(tmp_path, command):
    script = tmp_path / "job"
    script.write_text('echo "$1" > ran\n')
    script.chmod(0o755)
    unspin(*command, "--", script, "word", cwd=tmp_path)
    assert (tmp_path / "ran").read_text() == "word\n"

    script.write_text("#!/no/such/python\n")
    result = unspin(*command, "--", script, check=False)
    assert result.returncode == (2 if command == ("verify",) else 127)
    assert "its interpreter was not found" in result.stderr
