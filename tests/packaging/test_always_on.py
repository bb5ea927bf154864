"""`unspin install` from a wheel, wherever people put it: in pipx, in uv's tools, or in an image's one Python."""

import os
import re
import sysconfig
import zipfile
from pathlib import Path

import click
import pytest

from tests.install.environments import PRINT_IS_LOADED, make_environment, python_without_environment, snapshot, status
from tests.support.commands import PYTHON, run, unspin

UV = Path(sysconfig.get_path("scripts"), "uv")
INSTALLERS = {"pipx": (PYTHON, "-m", "pipx"), "uv": (UV, "tool")}
CELLS = "%load_ext unspin\nget_ipython().run_cell_magic('unspin', '', 'import numpy; print(6 * 7)')"


@pytest.fixture(scope="module")
def package(wheel, tmp_path_factory):
    """The wheel, changed to borrow its dependencies from our environment, so that no installer needs an index."""
    path = tmp_path_factory.mktemp("borrowing") / wheel.name
    with zipfile.ZipFile(wheel) as original, zipfile.ZipFile(path, "w") as changed:
        changed.writestr("borrowed.pth", str(Path(click.__file__).parents[1]))
        for entry in original.infolist():
            data = original.read(entry)
            if entry.filename.endswith("/METADATA"):
                data = re.sub(rb"(?m)^Requires-Dist: .*\n", b"", data)
            changed.writestr(entry, data + (b"borrowed.pth,,\n" if entry.filename.endswith("/RECORD") else b""))
    return path


@pytest.fixture
def active(tmp_path):
    return make_environment(tmp_path / "active")


@pytest.fixture
def shell(active, tmp_path):
    """A user's variables, which keep the installers to this folder."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/uv").symlink_to(UV)
    return {
        "PATH": os.pathsep.join(map(str, [active.parent, tmp_path / "bin", os.defpath])),
        "HOME": tmp_path,
        "IPYTHONDIR": tmp_path,
        "PIPX_HOME": tmp_path / "pipx",
        "PIPX_BIN_DIR": tmp_path / "bin",
        "PIPX_DEFAULT_BACKEND": "uv",
        "UV_TOOL_DIR": tmp_path / "uv",
        "UV_TOOL_BIN_DIR": tmp_path / "bin",
        "UV_CACHE_DIR": tmp_path / "cache",
        "UV_PYTHON": PYTHON,
        "UV_OFFLINE": 1,
    }


@pytest.mark.parametrize("name", INSTALLERS)
def test_a_tool_turns_it_on_in_the_active_environment_which_outlives_the_tool(name, package, active, shell, tmp_path):
    before = snapshot(active.parents[1])
    run(*INSTALLERS[name], "install", package, env=shell)
    assert f"is on in {active.parents[1]};" in run("unspin", "install", env=shell).stdout
    (tmp_path / "sitecustomize.py").write_text("print('theirs')")
    assert run("unspin", "run", "python", "-c", "", env=shell | {"PYTHONPATH": tmp_path}).stdout == "theirs\n"
    (tmp_path / "cells.ipy").write_text(CELLS)
    assert "OpenBLAS" in run(active, "-m", "IPython", tmp_path / "cells.ipy", env=shell).stdout

    run(*INSTALLERS[name], "uninstall", "unspin", env=shell)
    said = run(active, "-m", "IPython", tmp_path / "cells.ipy", env=shell).stdout
    assert "42\n" in said and "Nothing was watched" in said
    assert status(active)["stats"]["regions"] == 1
    unspin("uninstall", "--python", active)
    assert snapshot(active.parents[1]) == before


@pytest.mark.parametrize("form", [("tool", "run", "--from"), ("run", "--no-project", "--with")], ids=["uvx", "with"])
def test_an_environment_that_uv_makes_for_one_command_is_passed_over(form, package, active, shell, tmp_path):
    shell |= {"UV_PYTHON": active}
    said = run(UV, *form, package, "unspin", "install", env=shell, cwd=tmp_path).stdout
    assert f"is on in {active.parents[1]};" in said
    assert run(active, "-c", PRINT_IS_LOADED).stdout == "True\n"


@pytest.fixture
def image(package, tmp_path):
    """Its Python, after `pip install unspin`, and its variables."""
    python = python_without_environment(tmp_path / "image")
    run(PYTHON, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", package)
    (command,) = (tmp_path / "image").glob("**/bin/unspin")
    return python, {"PATH": os.pathsep.join(map(str, [command.parent, python.parent, os.defpath]))}


def test_an_images_one_python_takes_it_and_keeps_it_without_the_package(image):
    python, env = image
    before = snapshot(python.parents[1])
    run("unspin", "install", env=env)
    assert "a test region of 2 threads ran on unspin's runtime" in run("unspin", "status", env=env).stdout
    assert "False\n" in run("unspin", "doctor", "--", "python", "-c", PRINT_IS_LOADED, env=env).stdout
    run("unspin", "uninstall", env=env)
    assert snapshot(python.parents[1]) == before

    run("unspin", "install", env=env)
    run(PYTHON, "-m", "pip", "--python", python, "uninstall", "--yes", "unspin")
    result = run(python, "-c", PRINT_IS_LOADED)
    assert (result.stdout, result.stderr) == ("True\n", "")


def test_a_distributions_python_is_refused_though_unspin_is_in_it(image):
    python, env = image
    (landmark,) = python.parents[1].glob("lib*/python3.*/os.py")
    landmark.with_name("EXTERNALLY-MANAGED").touch()
    before = snapshot(python.parents[1])
    result = run("unspin", "install", env=env, check=False)
    assert result.returncode == 2 and "is a system Python" in result.stderr
    assert snapshot(python.parents[1]) == before


def test_an_environment_that_sees_the_images_packages_is_told_where_it_comes_from(image, tmp_path):
    python, env = image
    run("unspin", "install", env=env)
    run(python, "-m", "venv", "--without-pip", "--system-site-packages", tmp_path / "inner")
    answer = status(tmp_path / "inner")
    assert answer["on"] and f"comes from {python.parents[1]}" in answer["warnings"][-1]
    unspin("install", "--python", tmp_path / "inner")
    assert status(tmp_path / "inner")["warnings"] == []
    assert "stays on" in unspin("uninstall", "--python", tmp_path / "inner").stdout
