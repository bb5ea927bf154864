"""A terminal's commands in a name stay text, in whatever any command prints."""

import os
import shutil
import subprocess

import pytest

from tests.support.commands import PYTHON, run, unspin

# It sets the window's title, and has a one-byte CSI, a carriage return and a right-to-left mark.
NAME = "n\x1b]0;t\x07\x9b2J\r\u202e"
SHOWN = r"n\x1b]0;t\x07\x9b2J\r\u202e"
NAMED_THREAD = """
import ctypes, os, sys, time
ctypes.CDLL(None).prctl(15, sys.argv[1].encode())
os.environ["OMP_PLACES"] = sys.argv[1]
print(flush=True)
time.sleep(float(sys.argv[2]))
"""
heavy = pytest.mark.heavy


def assert_is_text(result, shown=SHOWN):
    printed = result.stdout + result.stderr
    assert {char for char in printed if not char.isprintable()} == {"\n"}
    assert shown in printed.replace("\\\\", "\\").replace("\\]", "]")  # Markdown has its own escapes


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    os.mkdir(NAME)
    shutil.copy("/bin/true", f"{NAME}/{NAME}")
    (tmp_path / NAME / "unspin.toml").write_text("threads = 1")


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", NAME],
        ["run", "--workers", "2", "true"],
        *(
            pytest.param(arguments, marks=heavy)
            for arguments in [
                [f"--{NAME}"],
                ["budget", NAME],
                ["budget", "--root", f"{NAME}/missing"],
                ["run", "--dry-run", "true"],
                ["run", "--config", f"{NAME}/unspin.toml", "true"],
                ["run", "--stats", f"{NAME}/missing/stats", "true"],
                ["env"],
                ["explain", NAME],
                ["status", "--python", NAME],
                ["doctor", "--record", NAME],
                ["doctor", "-o", f"{NAME}/report", "--", "true"],
                ["diff", "--run", "true", "--run", f"'{NAME}/{NAME}'"],
                ["verify", "--quick", "--", f"{NAME}/{NAME}"],
                ["tune", "--param", f"x={NAME}", "--time-limit", "2", "--", "true", "{x}"],
            ]
        ),
    ],
    ids=lambda arguments: ascii(" ".join(arguments).replace(NAME, "NAME"))[:40],
)
def test_in_an_argument_or_a_variable(arguments):
    assert_is_text(unspin(*arguments, env={"OMP_NUM_THREADS": NAME}, check=False))


def test_a_line_break_in_a_commands_name_starts_no_line():
    assert unspin("run", "a\nb", check=False).stderr == "unspin: command not found: a\\nb\n"


@heavy
def test_in_a_failed_programs_last_words():
    result = unspin("verify", "--", "sh", "-c", 'echo "$0"; false', NAME, check=False)
    assert_is_text(result, r"\u202e")


@heavy
@pytest.mark.parametrize("name", ["text", "markdown", "html"])
def test_in_a_watched_program(name):
    flags = ("--format", name, "--no-redact", "--verbose")
    assert_is_text(unspin("doctor", *flags, "--", PYTHON, "-c", NAMED_THREAD, NAME, "0.3", env={"OMP_DYNAMIC": NAME}))


@heavy
def test_in_a_running_programs_name():
    with subprocess.Popen([PYTHON, "-c", NAMED_THREAD, NAME, "60"], stdout=subprocess.PIPE) as program:
        try:
            program.stdout.readline()
            assert_is_text(unspin("top", "--interval", "0.1", program.pid))
        finally:
            program.kill()


@heavy
def test_in_an_environments_folder():
    run(PYTHON, "-m", "venv", "--without-pip", "plain")
    os.rename("plain", f"{NAME}/env")
    for command in ("status", "install", "status", "uninstall"):
        assert_is_text(unspin(command, "--python", f"{NAME}/env", check=False))
