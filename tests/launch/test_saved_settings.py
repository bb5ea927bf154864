import os
import sys

import pytest

from tests.support.commands import UNSPIN, run, unspin
from unspin.launch.preload import installed_runtimes


@pytest.mark.parametrize(("name", "heading"), [("unspin.toml", ""), ("pyproject.toml", "[tool.unspin]\n")])
def test_a_config_is_applied_and_named_in_the_one_line(tmp_path, team, name, heading):
    (tmp_path / name).write_text(f"{heading}threads = 3\nenv.MKL_DYNAMIC = false")
    result = unspin("run", "sh", "-c", f"{team}; echo $MKL_DYNAMIC", cwd=tmp_path)
    assert result.stdout == "3\nFALSE\n"
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"unspin: using {name}: ")


@pytest.mark.parametrize(
    ("flags", "size"), [(["--no-config"], 4), (["--config", "other.toml"], 6), (["--threads", "2"], 2)]
)
def test_flags_win_over_the_nearest_config(tmp_path, team, four_of_eight, flags, size):
    (tmp_path / "unspin.toml").write_text("threads = 3")
    (tmp_path / "other.toml").write_text("threads = 6")
    assert unspin("run", *flags, team, cwd=tmp_path, env=four_of_eight).stdout == f"{size}\n"


def test_a_config_for_another_budget_is_left_out_with_a_warning(tmp_path, team, four_of_eight):
    (tmp_path / "unspin.toml").write_text("threads = 3\ntuned_for.threads = 64")
    result = unspin("run", "--quiet", team, cwd=tmp_path, env=four_of_eight)
    assert result.stdout == "4\n"
    assert "tuned for a budget of 64, and this one is 4" in result.stderr


def test_a_faulty_config_stops_the_launch(tmp_path):
    (tmp_path / "unspin.toml").write_text("treads = 3")
    result = unspin("run", "echo", "ran", cwd=tmp_path, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "unspin: unspin.toml: 'treads' is not a known key; did you mean threads?\n"


@pytest.mark.parametrize(("runtime", "library"), [("program", None), ("llvm", "libomp"), ("intel", "libiomp5")])
def test_a_config_chooses_the_runtime_by_name(tmp_path, team, runtime, library):
    if runtime not in installed_runtimes(sys.executable, os.environ):
        pytest.skip(f"the {runtime} runtime is not installed")
    (tmp_path / "unspin.toml").write_text(f"runtime = '{runtime}'\nthreads = 3")
    size, maps = unspin("run", "sh", "-c", f"{team}; cat /proc/self/maps", cwd=tmp_path).stdout.split("\n", 1)
    assert size == "3"
    assert [name for name in ("libunspin.so", "libomp", "libiomp5") if name in maps] == ([library] if library else [])


@pytest.mark.parametrize(
    ("saved", "env", "clash"),
    [
        ("env.OMP_PROC_BIND = 'close'", {}, "OMP_PROC_BIND"),
        ("", {"OMP_PLACES": "threads"}, "OMP_PLACES"),
        ("env.OMP_PLACES = 'cores'", {"OMP_PROC_BIND": "false"}, None),
    ],
)
def test_another_runtime_is_given_up_where_binding_would_leave_it_one_core(tmp_path, team, saved, env, clash):
    if "llvm" not in installed_runtimes(sys.executable, os.environ):
        pytest.skip("the llvm runtime is not installed")
    (tmp_path / "unspin.toml").write_text(f"runtime = 'llvm'\nthreads = 'keep'\n{saved}")
    result = unspin("run", "sh", "-c", f"{team}; cat /proc/self/maps", cwd=tmp_path, env=env)
    assert result.stdout.startswith(run(team).stdout)
    assert ("libomp" in result.stdout) == (clash is None)
    assert (f"one core where {clash} is set" in result.stderr) == (clash is not None)


def test_a_runtime_is_never_taken_from_the_checkout(tmp_path):
    (tmp_path / "unspin.toml").write_text("runtime = 'intel'")
    (tmp_path / "lib").mkdir()
    for folder in (tmp_path, tmp_path / "lib"):
        (folder / "libiomp5.so").touch()
    plan = run(UNSPIN, "run", "--dry-run", "true", cwd=tmp_path, env={"LD_LIBRARY_PATH": ":lib"}).stdout
    assert "runtime  preload /" in plan
    assert str(tmp_path) not in plan


@pytest.mark.parametrize(
    ("flags", "config", "env", "value"),
    [
        ([], "folding = true", {}, ""),
        (["--no-folding"], "folding = true", {}, "1"),
        ([], "folding = false", {}, "1"),
        ([], "folding = false", {"UNSPIN_NO_FOLDING": 0}, "0"),
    ],
)
def test_a_flag_or_a_config_turns_folding_off(tmp_path, flags, config, env, value):
    (tmp_path / "unspin.toml").write_text(config)
    result = unspin("run", *flags, "sh", "-c", "echo $UNSPIN_NO_FOLDING", cwd=tmp_path, env=env)
    assert (result.stdout.strip(), "no folding" in result.stderr) == (value, value == "1")
    printed = unspin("env", "--preload", *flags, cwd=tmp_path, env=env).stdout
    assert ("UNSPIN_NO_FOLDING=1" in printed) == (value == "1")
