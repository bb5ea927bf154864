"""Python 3.15 and later read our .start files (PEP 829), and earlier ones our .pth files."""

import shutil
from importlib.metadata import distribution

import pytest

from tests.install.environments import PRINT_IS_LOADED, site_packages, snapshot, status
from tests.support.commands import PYTHON, run, unspin
from tests.support.conda import conda_environment

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1200)]


@pytest.fixture(scope="module")
def new_python():
    return conda_environment("python=3.15") / "bin/python"


def environment_of(base, folder):
    run(base, "-m", "venv", "--without-pip", folder)
    return folder / "bin/python"


@pytest.fixture
def new(new_python, tmp_path):
    return environment_of(new_python, tmp_path / "new")


@pytest.mark.parametrize("is_new", [False, True], ids=["ours", "3.15"])
def test_it_starts_once_however_often_the_folder_is_read(is_new, new_python, tmp_path):
    python = environment_of(new_python if is_new else PYTHON, tmp_path / "env")
    unspin("install", "--python", python)
    # Where it is off, each start writes a line.
    env = {"UNSPIN_DISABLE": 1, "UNSPIN_LOG": 1}
    result = run(python, "-c", "import site, sys; site.addsitedir(sys.argv[1])", site_packages(python), env=env)
    assert result.stderr.count("\n") == result.stderr.count("unspin: off in python") == 1


def test_the_start_file_alone_turns_it_on_and_is_removed(new):
    before = snapshot(new.parents[1])
    unspin("install", "--python", new)
    (site_packages(new) / "00-unspin.pth").unlink()
    result = run(new, "-c", PRINT_IS_LOADED)
    assert (result.stdout, result.stderr) == ("True\n", "")
    answer = status(new)
    assert (answer["on"], answer["stats"]["regions"], answer["warnings"]) == (True, 1, [])
    unspin("uninstall", "--python", new)
    assert snapshot(new.parents[1]) == before


@pytest.mark.parametrize("lost", ["_unspin", "_unspin/plan"])
def test_a_start_file_is_silent_about_a_damaged_copy(new, lost):
    unspin("install", "--python", new)
    shutil.rmtree(site_packages(new) / lost)
    assert run(new, "-c", "import ctypes").stderr == ""
    assert "run `unspin install` again" in status(new)["reason"]


def test_the_commands_start_file_keeps_a_sitecustomize_for_the_program(new, tmp_path):
    for name in ("unspin", "_unspin_command.py", "unspin-command.start"):
        (site_packages(new) / name).symlink_to(distribution("unspin").locate_file(name))
    (tmp_path / "sitecustomize.py").write_text("print('theirs')")
    code = "import sys; print('unspin' in sys.modules)"
    env = {"PYTHONPATH": tmp_path, "PYTHONDONTWRITEBYTECODE": 1}
    result = run(new, "-m", "unspin", "run", "-q", new, "-c", code, env=env, cwd=tmp_path)
    assert (result.stdout, result.stderr) == ("theirs\nFalse\n", "")


def test_a_scan_runs_no_start_file(new, tmp_path):
    (site_packages(new) / "hook.py").write_text(f"import os\ndef start(): os.mkdir({str(tmp_path / 'ran')!r})")
    (site_packages(new) / "hook.start").write_text("hook:start")
    unspin("doctor", "--python", new)
    assert not (tmp_path / "ran").exists()
    run(new, "-c", "pass")
    assert (tmp_path / "ran").exists()
