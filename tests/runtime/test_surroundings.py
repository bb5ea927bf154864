"""Sandboxes, other preloads and other users."""

import ctypes.util
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.runtime.harness import PROGRAMS, assert_passed_through, assert_served, compare, served, served_like_stock
from tests.support.commands import UNSPIN, run
from tests.support.compiling import build
from tests.support.mounts import with_mounts
from unspin.native import library_path

# Identities that no account has, so that no other process counts against their limits.
USER, OTHER_USER = 61001, 61002
MOUNTS = {
    "no /proc": "mount -t tmpfs none /proc",
    "no /sys": "mount -t tmpfs none /sys",
    "read-only /dev/shm": "mount -t tmpfs -o ro none /dev/shm",
    "full /dev/shm": "mount -t tmpfs -o size=4k none /dev/shm && head -c 4096 /dev/zero > /dev/shm/filler",
}


def as_user(user):
    prefix = ("setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups")
    if os.geteuid() != 0 or run(*prefix, UNSPIN, "--help", check=False, cwd="/").returncode:
        pytest.skip("needs root, and an installation that other users can read")
    return prefix


@pytest.fixture
def public_folder(programs):
    """Holds one_team where any user can run it; pytest's own folders are private."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        shutil.copy(programs["surviving/one_team.c"], folder)
        yield Path(folder)


def launch(prefix, folder, *command, **options):
    """Runs the launcher itself behind `prefix`."""
    stats = folder / "stats.json"
    result = run(*prefix, UNSPIN, "run", "--quiet", "--stats", stats, "--", *command, cwd=folder, **options)
    return result, json.loads(stats.read_text())


@pytest.mark.parametrize("sandbox", MOUNTS)
def test_runs_in_a_sandbox(programs, tmp_path, sandbox):
    result, stats = launch(with_mounts(MOUNTS[sandbox]), tmp_path, programs["surviving/forks_deep.c"])
    assert (result.stdout, result.stderr) == ("done\n", "")
    assert_served(stats)


@pytest.mark.parametrize("name", ["served/task_dependences.c", "served/objects.cpp", "surviving/fork_beside_regions.c"])
def test_beside_jemalloc(programs, name):
    jemalloc = ctypes.util.find_library("jemalloc") or pytest.skip("jemalloc is not installed")
    check = served if "fork" in name else served_like_stock
    command = ("sh", "-c", 'grep -q jemalloc /proc/self/maps && exec "$0"', programs[name])
    assert check(*command, env={"LD_PRELOAD": jemalloc, "OMP_NUM_THREADS": 3})


def test_beside_a_library_that_starts_before_libc(programs, tmp_path):
    (tmp_path / "first.c").write_text("int unused;")
    first = build(tmp_path / "first.c", tmp_path / "libfirst.so", "-shared", "-fPIC", "-Wl,-z,initfirst", openmp=False)
    assert served_like_stock(programs["served/sections.c"], env={"LD_PRELOAD": first, "OMP_NUM_THREADS": 3})


def test_turned_off_for_one_process(programs):
    # By hand, since such a child is not handed the library.
    _, stats = compare("env", "UNSPIN_DISABLE=1", f"LD_PRELOAD={library_path()}", programs["served/exclusion.c"])
    assert stats["regions"] == stats["threads_created"] == 0
    assert_passed_through(stats, "disabled")


def test_program_built_for_gprof_passes_through(tmp_path):
    program = build(PROGRAMS / "served/sections.c", tmp_path / "profiled", "-pg")
    _, stats = compare(program, cwd=tmp_path)
    assert_passed_through(stats, "unseen-loads")


def test_program_that_is_not_position_independent(tmp_path):
    served_like_stock(build(PROGRAMS / "served/team.c", tmp_path / "fixed", "-fno-pie", "-no-pie"))


def test_runs_without_privileges(public_folder):
    result, stats = launch(as_user(USER), public_folder, "./one_team")
    assert result.stdout == "team of 3\n"
    assert_served(stats)


def test_team_beyond_the_process_limit_is_refused_by_name(public_folder):
    result, _ = launch(as_user(USER), public_folder, "prlimit", "--nproc=8", "./one_team", 20, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "ulimit -u" in result.stderr


def test_another_user_can_neither_read_nor_disturb_the_counters(public_folder):
    # The other user has the whole environment, and so knows where the counters are.
    other = " ".join(as_user(OTHER_USER))
    access = """sh -c 'file="/${UNSPIN_STATS#*/}"; test -r "$file" -o -w "$file" && echo open || echo closed'"""
    script = f"./one_team; {access}; {other} {access}; {other} ./one_team"
    result, stats = launch((), public_folder, "sh", "-c", script)
    assert result.stdout.splitlines() == ["team of 3", "open", "closed", "team of 3"]
    assert stats["regions"] == 20
