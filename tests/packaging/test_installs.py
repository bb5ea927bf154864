import json
import platform
import shutil
import sysconfig
import zipfile

import pytest

from tests.packaging.installs import build_wheel, copy_sources, install
from tests.support.commands import PYTHON, run


def assert_runs_on_the_runtime(unspin, program, folder, env=None):
    flags = ["--threads", "3", "--stats", folder / "stats.json"]
    result = run(*unspin, "run", *flags, *program, cwd=folder, env=env)
    stats = json.loads((folder / "stats.json").read_text())
    assert (result.stdout, stats["passed_through"]) == ("3\n", 0)
    assert stats["regions"] >= 1


def test_the_wheel_built_from_the_sdist_runs_a_c_program(installed, team, tmp_path):
    assert_runs_on_the_runtime([installed / "unspin"], [team], tmp_path)
    assert str(installed.parent) in run(installed / "unspin", "run", "printenv", "UNSPIN_PRELOAD").stdout


def test_it_runs_a_program_of_an_environment_that_lacks_it(installed, tmp_path):
    run(PYTHON, "-m", "venv", "--without-pip", tmp_path / "bare")
    code = (
        "import ctypes, importlib.util; assert not importlib.util.find_spec('unspin')\n"
        "print(ctypes.CDLL('libgomp.so.1').omp_get_max_threads())"
    )
    result = run(installed / "unspin", "run", "-q", "--threads", "3", tmp_path / "bare/bin/python", "-c", code)
    assert (result.stdout, result.stderr) == ("3\n", "")


def test_it_installs_from_a_git_url(team, tmp_path):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    (repository := tmp_path / "repository").mkdir()
    copy_sources(repository)
    commit = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--no-gpg-sign", "-m", "Test"]
    for arguments in (["init"], ["add", "."], commit):
        run("git", *arguments, cwd=repository)
    quickly = {"SKBUILD_CMAKE_BUILD_TYPE": "Debug"}  # the sdist's wheel is the optimised one
    scripts = install(build_wheel(f"git+{repository.as_uri()}", tmp_path / "dist", quickly), tmp_path / "environment")
    assert_runs_on_the_runtime([scripts / "unspin"], [team], tmp_path)


@pytest.mark.parametrize("name", ["my tools", "build:7"])
def test_an_install_path_with_a_space_or_colon_works(wheel, team, tmp_path, name):
    # venv refuses a colon, and pip's scripts cannot hold every path, so the package is put in place directly.
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / name)
    start = f"import sys; sys.path.insert(0, {str(tmp_path / name)!r}); import unspin.cli; unspin.cli.main()"
    unspin, cache = [PYTHON, "-c", start], {"XDG_CACHE_HOME": tmp_path / "cache"}
    assert_runs_on_the_runtime(unspin, [team], tmp_path, cache)
    code = "import os, sys; print(open('/proc/self/maps').read(), os.path.realpath(sys.path[1]))"
    result = run(*unspin, "run", "-q", PYTHON, "-c", code, env=cache)
    assert f"{name}/unspin/lib/libunspin.so" in result.stdout
    assert result.stderr == ""


def test_the_wheel_has_both_forms_of_its_start_up_file(wheel):
    with zipfile.ZipFile(wheel) as archive:
        assert {"unspin-command.pth", "unspin-command.start", "_unspin_command.py"} <= set(archive.namelist())


def test_one_wheel_serves_every_python_and_manylinux_2_28(wheel):
    assert "-py3-none-" in wheel.name
    report = " ".join(run(PYTHON, "-m", "auditwheel", "show", wheel).stdout.split())
    tag = report.partition('consistent with the following platform tag: "')[2].partition('"')[0]
    family, major, minor, architecture = tag.split("_", 3)
    assert (family, architecture) == ("manylinux", platform.machine()), report
    assert (int(major), int(minor)) <= (2, 28), report


@pytest.fixture(scope="module")
def without_compiler(sources, tmp_path_factory):
    folder = tmp_path_factory.mktemp("no-compiler")
    (tools := folder / "tools").mkdir()
    for name in ("make", "uname", "sh"):
        (tools / name).symlink_to(shutil.which(name))
    if cmake := shutil.which("cmake", path=sysconfig.get_path("scripts")) or shutil.which("cmake"):
        (tools / "cmake").symlink_to(cmake)
    wheel = build_wheel(sources, folder / "dist", env={"PATH": tools, "CC": ""})
    return install(wheel, folder / "environment")


def test_with_no_compiler_it_installs_and_says_what_is_missing(without_compiler, team):
    result = run(without_compiler / "unspin", "run", "--threads", "3", team)
    assert result.stdout == "3\n"
    assert "settings only" in result.stderr
    assert "C compiler" in result.stderr
    refused = run(without_compiler / "unspin", "env", "--preload", check=False)
    assert (refused.returncode, refused.stdout) == (2, "")


def test_on_another_system_it_runs_the_program_and_says_what_is_missing(without_compiler, team):
    as_on_macos = (
        "import os, psutil, sys; sys.platform = 'darwin'\n"
        "del os.sched_getaffinity, os.sched_setaffinity, os.listxattr\n"
        "import unspin.cli; unspin.cli.main()"
    )
    result = run(without_compiler / "python", "-c", as_on_macos, "run", "--threads", "3", team)
    assert result.stdout == "3\n"
    assert "exists only for Linux" in result.stderr
