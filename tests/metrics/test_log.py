"""UNSPIN_LOG."""

import re

import pytest

from tests.metrics.support import LAUNCHED
from tests.support.commands import run

FAMILY = """
import os, subprocess
child = subprocess.Popen("/bin/true")
child.wait()
print(os.getpid(), child.pid, os.waitpid(os.fork() or os._exit(0), 0)[0])
"""


@pytest.mark.parametrize("route", ["install", "install with a config", "run"])
def test_each_process_logs_one_line(route, python, tmp_path):
    if "config" in route:
        (tmp_path / "unspin.toml").write_text("threads = 3")
    env = {"UNSPIN_LOG": 1} | ({} if "config" in route else {"UNSPIN_THREADS": 3})
    result = run(*(LAUNCHED if route == "run" else [python]), "-c", FAMILY, env=env, cwd=tmp_path)
    parent, child, fork = result.stdout.split()
    facts = r"a budget of 3 threads, runtime /[^$]*/libunspin\.so"
    lines = [f"python.*, pid {parent}: {facts}", f"true, pid {child}: {facts}", f".*{fork}: forked from pid {parent}"]
    assert re.fullmatch("".join(f"unspin: on in {line}\n" for line in lines), result.stderr), result.stderr


def test_a_path_keeps_the_lines_out_of_the_programs_streams(python, tmp_path):
    log = tmp_path / "log"
    for env in ({}, {"UNSPIN_DISABLE": 1}):
        assert run(python, "-c", "pass", env=env | {"UNSPIN_LOG": log}).stderr == ""
    on, off = log.read_text().splitlines()
    assert on.startswith("unspin: on in python")
    assert re.fullmatch(r"unspin: off in python, pid \d+: UNSPIN_DISABLE is set", off)


def test_a_file_that_cannot_be_written_leaves_standard_error_and_a_no_is_silent(python):
    assert run(python, "-c", "pass", env={"UNSPIN_LOG": "/no/such/folder"}).stderr.startswith("unspin: on in")
    assert run(python, "-c", "pass", env={"UNSPIN_LOG": 0}).stderr == ""
