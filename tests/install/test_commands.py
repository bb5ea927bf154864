"""What `install`, `uninstall` and `status` do to an environment, and say."""

import itertools
import os
import shutil
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import unspin as package
from tests.install.environments import (
    PRINT_IS_LOADED,
    make_environment,
    python_without_environment,
    site_packages,
    snapshot,
    status,
)
from tests.support.commands import PYTHON, UNSPIN, run, unspin
from unspin.launch import installer


@pytest.fixture
def bare(tmp_path):
    return make_environment(tmp_path / "bare", libraries=False)


def uv_environment(folder):
    run(PYTHON, "-m", "uv", "venv", "--no-config", "--offline", "--no-cache", "--python", PYTHON, folder)
    return folder / "bin/python"


@pytest.mark.parametrize("kind", ["venv", "uv", "a path with spaces"])
def test_it_names_its_files_proves_itself_and_leaves_no_trace(kind, tmp_path):
    folder, env = tmp_path / kind, {"XDG_CACHE_HOME": tmp_path / "cache"}
    python = uv_environment(folder) if kind == "uv" else make_environment(folder, libraries=False)
    run(python, "-c", "pass")  # uv's own start-up module gets its bytecode
    before = snapshot(folder)
    assert not status(python)["on"]
    for _ in range(2):
        said = unspin("install", "--python", folder).stdout
    named = [line.removeprefix("wrote ").partition("/ (")[0] for line in said.splitlines()[:-1]]
    assert all(any(path.is_relative_to(each) for each in named) for path in snapshot(folder).keys() - before.keys())
    answer = status(python, env=env)
    assert (answer["on"], answer["team"], answer["stats"]["regions"], answer["warnings"]) == (True, 2, 1, [])
    result = run(python, "-O", "-c", f"import subprocess; subprocess.run('true'); {PRINT_IS_LOADED}", env=env)
    assert (result.stdout, result.stderr) == ("True\n", "")
    unspin("uninstall", "--python", python)
    assert snapshot(folder) == before
    assert "was not installed" in unspin("uninstall", "--python", python).stdout


def test_status_shows_a_region_and_the_cure(python):
    said = unspin("status", "--python", python, env={"SLURM_CPUS_PER_TASK": 1}).stdout
    for part in ("is on in", "1 for each pool", "region of 2 threads ran on unspin's runtime", "is cured"):
        assert part in said
    assert "UNSPIN_DISABLE" in status(python, env={"UNSPIN_DISABLE": 1})["reason"]


def test_it_outlives_the_unspin_that_installed_it_and_a_move(bare, tmp_path):
    home = tmp_path / "home"
    fleeting = shutil.ignore_patterns("*.pyc.*")  # bytecode that another test's Python is just writing
    shutil.copytree(Path(package.__file__).parent, home / "unspin", ignore=fleeting)
    (home / "unspin/version.py").write_text('__version__ = "0.0.9"')
    run(PYTHON, "-m", "unspin", "install", "--python", bare, env={"PYTHONPATH": home}, cwd=home)
    shutil.rmtree(home)
    moved = bare.parents[1].rename(tmp_path / "moved") / "bin/python"
    answer = status(moved)
    assert (answer["version"], answer["stats"]["regions"]) == ("0.0.9", 1)
    assert "run `unspin install` again" in answer["warnings"][0]
    unspin("install", "--python", moved)
    assert status(moved)["warnings"] == []


@pytest.mark.parametrize("is_older", [False, True], ids=["same", "older"])
def test_the_api_works_beside_a_copy_of_another_version(is_older, tmp_path):
    python = make_environment(tmp_path)
    unspin("install", "--python", python)
    (site_packages(python) / "unspin").symlink_to(Path(package.__file__).parent)
    if is_older:
        (site_packages(python) / "_unspin/startup/site/_unspin_site/threads.py").unlink()
    code = (
        "import numpy, sys, unspin; from unspin.startup import inside\n"
        "with unspin.limit(1): print(bool(unspin.enable()), {pool.threads for pool in unspin.pools()})\n"
        "print(inside.install is sys.modules['_unspin_site'].install)"
    )
    result = run(python, "-c", code)
    assert (result.stdout, result.stderr) == (f"True {{1}}\n{not is_older}\n", "")


@pytest.mark.parametrize("lost", ["_unspin", "_unspin/plan", "_unspin/startup/site"])
def test_a_damaged_copy_is_silent_and_status_finds_it(bare, lost):
    unspin("install", "--python", bare)
    shutil.rmtree(site_packages(bare) / lost)
    assert run(bare, "-c", "import ctypes, multiprocessing").stderr == ""
    assert "run `unspin install` again" in status(bare)["reason"]
    unspin("uninstall", "--python", bare)
    assert list(site_packages(bare).iterdir()) == []


# Runs a command, and dies just before its nth change to site-packages. Changes deep in a folder are all of one kind,
# so only the first counts. In an image's layer, the copy cannot be renamed.
KILLED_AT = """
import errno, os, sys
from unspin.launch import installer
command, python, left, in_layer = sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4] == "True"
target, seen = installer.target_of(python), set()
installer._COMPILE = ("-c", "")
def hook(event, arguments):
    global left
    if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir") or (event == "open" and arguments[2] & os.O_CREAT):
        folder, name = os.path.split(arguments[0])
        if event == "os.rename" and in_layer and name == "_unspin":
            raise OSError(errno.EXDEV, "in another layer")
        is_mark = folder == str(target.package) and name in ("__init__.py", "origin.json", "00-unspin.start")
        kind = (event, name) if folder == target.site_packages or is_mark else event
        left -= kind not in seen
        seen.add(kind)
        if not left:
            os.kill(os.getpid(), 9)
sys.addaudithook(hook)
getattr(installer, command)(target)
"""


@pytest.mark.parametrize(
    ("command", "earlier"), [("install", None), ("install", "layer"), ("uninstall", "copy"), ("uninstall", "layer")]
)
def test_either_command_recovers_from_a_kill_at_any_step(bare, command, earlier, monkeypatch):
    monkeypatch.setattr(installer, "_COMPILE", ("-c", ""))  # which takes most of the time
    target, before = installer.target_of(str(bare)), snapshot(bare.parents[1])
    for step in itertools.count(1):
        if earlier:
            installer.install(target)
        ended = run(PYTHON, "-c", KILLED_AT, command, bare, step, earlier == "layer", check=False)
        if ended.returncode == 0:
            break
        assert ended.returncode == -9, ended.stderr
        assert run(bare, "-B", "-c", "import ctypes").stderr == ""
        assert not target.start.exists() or (target.package / "__init__.py").exists()
        if step % 2:
            installer.install(target)
            assert sorted(site_packages(bare).iterdir()) == [target.pth, target.start, target.package]
        installer.uninstall(target)
        assert snapshot(bare.parents[1]) == before
    assert step > 4


def test_uninstall_waits_for_the_compiler_of_a_killed_install(bare, tmp_path):
    before, killer, ended = snapshot(bare.parents[1]), tmp_path / "killer", tmp_path / "ended"
    outlive = f'kill -9 $PPID; sleep 1; "{bare}" "$@"; touch "{ended}"; exit'
    killer.write_text(f'#!/bin/sh\ncase "$*" in *compileall*) {outlive}; esac\nexec "{bare}" "$@"\n')
    killer.chmod(0o755)
    assert unspin("install", "--python", killer, check=False).returncode == -9
    assert snapshot(bare.parents[1]) != before
    unspin("uninstall", "--python", bare)
    assert ended.exists()
    assert snapshot(bare.parents[1]) == before


def test_commands_at_once_take_turns(bare):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda command: unspin(command, "--python", bare), ["install", "uninstall", "install"]))
    left = sorted(path.name for path in site_packages(bare).iterdir())
    assert left in ([], ["00-unspin.pth", "00-unspin.start", "_unspin"])


def test_the_default_is_the_active_environment(bare):
    path = os.pathsep.join([str(bare.parent), sysconfig.get_path("scripts"), os.defpath])
    assert f"off in {bare.parents[1]}:" in unspin("status", env={"PATH": path}, check=False).stdout
    by_path = run(UNSPIN, "status", env={"PATH": str(bare.parent)}, check=False)
    assert f" in {Path(UNSPIN).parents[1]}" in by_path.stdout


def test_with_no_python_on_the_path_it_asks_for_one(tmp_path):
    (tmp_path / "unspin").symlink_to(UNSPIN)
    result = run(tmp_path / "unspin", "status", env={"PATH": tmp_path}, check=False)
    assert result.returncode == 2 and "give --python" in result.stderr


def refusal(python):
    result = unspin("install", "--python", python, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert "Traceback" not in result.stderr
    return result.stderr


def test_a_system_python_is_refused(tmp_path):
    python = python_without_environment(tmp_path)
    before = snapshot(tmp_path)
    assert "is a system Python" in refusal(python)
    assert snapshot(tmp_path) == before


def test_a_read_only_environment_is_refused(bare):
    site_packages(bare).chmod(0o555)
    assert "read-only" in refusal(bare)
    assert list(site_packages(bare).iterdir()) == []


def test_what_is_no_python_is_refused(tmp_path):
    assert "no interpreter" in refusal(tmp_path / "missing")
    assert refusal(tmp_path).endswith("is a folder with no Python interpreter\n")
    assert "did not answer as Python" in refusal(shutil.which("true"))


def test_a_folder_of_the_same_name_is_left_alone(bare):
    (site_packages(bare) / "_unspin").mkdir()
    assert "not written by unspin" in refusal(bare)
    assert unspin("uninstall", "--python", bare, check=False).returncode == 2
    assert (site_packages(bare) / "_unspin").is_dir()


def test_folders_that_only_look_like_ours_are_left_alone(bare):
    (notes := site_packages(bare) / "_unspin-draft-notes").mkdir()
    unspin("install", "--python", bare)
    shutil.rmtree(folder := site_packages(bare) / "_unspin")
    folder.mkdir()
    (folder / "origin.json").write_text('{"version": 1}')
    assert "not written by unspin" in unspin("uninstall", "--python", bare, check=False).stderr
    folder.rename(notes / "kept")
    unspin("uninstall", "--python", bare)
    assert list(site_packages(bare).iterdir()) == [notes]


@pytest.mark.parametrize("change", [installer.install, installer.uninstall])
def test_on_windows_it_refuses_by_name(change, bare, monkeypatch):
    target, before = installer.target_of(str(bare)), snapshot(bare.parents[1])
    with monkeypatch.context() as patch, pytest.raises(package.UnspinError, match="on Windows"):
        patch.setattr("sys.platform", "win32")
        change(target)
    assert snapshot(bare.parents[1]) == before
