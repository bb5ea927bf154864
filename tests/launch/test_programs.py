"""Commands that are missing, or that cannot take a preload."""

import os
import shutil

import pytest

from tests.launch.conftest import PROGRAMS
from tests.support.commands import run, run_with_stats, unspin
from tests.support.compiling import build


def script(path, text, mode=0o755):
    path.write_text(text)
    path.chmod(mode)
    return path


@pytest.mark.parametrize("name", ["no-such-command", "./no/such/file", ""])
def test_a_missing_command_exits_127(name):
    result = unspin("run", name, check=False)
    assert (result.returncode, result.stderr) == (127, f"unspin: command not found: {name or repr(name)}\n")


def test_a_missing_interpreter_exits_127(tmp_path):
    result = unspin("run", script(tmp_path / "job", "#!/no/such/python\n"), check=False)
    assert result.returncode == 127
    assert "its interpreter was not found" in result.stderr


def test_a_python_file_that_is_not_executable_exits_126_with_a_hint(tmp_path):
    result = unspin("run", script(tmp_path / "train.py", "print(1)", 0o644), check=False)
    assert result.returncode == 126
    assert "put `python` before" in result.stderr


def test_a_script_with_no_interpreter_line_runs_in_sh(tmp_path):
    assert unspin("run", script(tmp_path / "job", 'echo "$1"'), "word").stdout == "word\n"


def test_a_static_program_gets_the_settings_alone_and_is_told(tmp_path):
    result = unspin("run", "--threads", "3", build(PROGRAMS / "team.c", tmp_path / "static", "-static"))
    assert result.stdout == "3\n"
    assert "settings only (static is statically linked)" in result.stderr


def test_a_setuid_program_gets_the_settings_alone_and_is_told(tmp_path, team):
    program = shutil.copy(team, tmp_path / "privileged")
    os.chmod(program, 0o4700)
    result = unspin("run", "--threads", "3", program)
    assert result.stdout == "3\n"
    assert "settings only (privileged is a setuid" in result.stderr


def test_children_of_a_script_run_on_the_runtime(tmp_path, team):
    result, stats = run_with_stats(script(tmp_path / "job", f"#!/bin/sh\n{team}\n{team}\n"), flags=["--threads", "3"])
    assert (result.stdout, stats["regions"], stats["passed_through"]) == ("3\n3\n", 2, 0)


def test_a_program_on_llvms_runtime_runs_on_ours_and_is_sized(tmp_path):
    if (
        not shutil.which("clang")
        or run("clang", "-fopenmp", PROGRAMS / "team.c", "-o", tmp_path / "team", check=False).returncode
    ):
        pytest.skip("clang with LLVM's OpenMP runtime is not installed")
    result, stats = run_with_stats(tmp_path / "team", flags=["--threads", "3"])
    assert (result.stdout, stats["regions"]) == ("3\n", 1)


@pytest.mark.heavy
def test_children_of_a_static_launcher_are_run_and_observed(tmp_path, team):
    source = tmp_path / "launcher.c"
    source.write_text("#include <unistd.h>\nint main(int count, char **words) { return execv(words[1], words + 1); }")
    launcher = build(source, tmp_path / "launcher", "-static", openmp=False)
    result, stats = run_with_stats(launcher, team, flags=["--threads", "3"])
    assert (result.stdout, stats["regions"]) == ("3\n", 1)
    assert "main in team" in unspin("doctor", "--", launcher, team, check=False).stdout
