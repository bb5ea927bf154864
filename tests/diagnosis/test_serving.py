"""`doctor --ready` and `--load`."""

import shlex

import pytest

from tests.observe.support import PASSIVE, doctor, faults, plugin
from tests.support.commands import PYTHON, unspin
from unspin.diagnosis import Diagnosis

pytestmark = pytest.mark.heavy
# Its start is far costlier than its requests. It does not flush what it prints.
SERVER = """
import ctypes, socket, sys, time
team = ctypes.CDLL(sys.argv[1]).team_size
while time.process_time() < 0.5: team()
server = socket.socket(socket.AF_UNIX); server.bind(sys.argv[2]); server.listen()
print("now listening")
while client := server.accept()[0]:
    client.sendall(b"%d" % team())
"""
CLIENT = """
import socket, sys
for _ in range(7):
    client = socket.socket(socket.AF_UNIX); client.connect(sys.argv[1]); client.recv(9)
"""


def serve(folder, *flags):
    return doctor("--ready", "listening$", *flags, "--", PYTHON, "-c", SERVER, plugin(), folder / "s", env=PASSIVE)


def test_only_the_load_is_measured_and_a_healthy_server_is_cleared(tmp_path):
    record, result = serve(tmp_path, "--load", shlex.join([PYTHON, "-c", CLIENT, str(tmp_path / "s")]))
    assert (result.returncode, result.stdout) == (0, "now listening\n")
    (server,) = record.processes
    assert [site.calls for site in server.sites] == [7]
    assert server.cpu_seconds < sum(use.early_cpu_seconds for use in server.pools)
    assert Diagnosis(record).outcome == "clear"


def test_a_load_that_fails_is_no_all_clear(tmp_path):
    record, result = serve(tmp_path, "--load", "exit 3")
    assert result.returncode == 3
    assert "the --load command exited with status 3" in faults(record)["unexplained"].summary


def test_the_duration_counts_from_the_line_and_ends_the_load(tmp_path):
    record, _ = serve(tmp_path, "--load", "sleep 600", "--duration", 0.2)
    assert record.run.seconds >= record.run.ready + 0.2
    assert record.run.load_status is None and Diagnosis(record).outcome != "clear"


@pytest.mark.parametrize("command", [["echo", "other"], ["sh", "-c", "while :; do :; done"]])
def test_a_line_that_never_comes(command):
    record, _ = doctor("--ready", "listening", "--timeout", 0.5, "--", *command)
    assert "no line that matches --ready" in Diagnosis(record).verdict


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--load", "true", "true"], "--load needs --ready"),
        (["--ready", "(", "true"], "not a valid regular expression"),
        (["--ready", "x", "--pid", "1"], "need a command"),
    ],
)
def test_a_mistake_is_named(arguments, words):
    result = unspin("doctor", *arguments, check=False)
    assert result.returncode == 2 and words in result.stderr
