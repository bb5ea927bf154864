"""Counts under a budget below the number of CPUs."""

import json
from pathlib import Path

import pytest

from tests.integrations.loopback import loopback_only
from tests.support.commands import PYTHON, UNSPIN, run, unspin
from tests.support.compiling import build
from unspin.startup import FOLDER

TEAM_IN_PYTHON = "__import__('ctypes').CDLL('libgomp.so.1').omp_get_max_threads()"


def test_stock_takes_every_cpu_and_unspin_the_budget(team, four_of_eight):
    assert run(team, env=four_of_eight).stdout == "8\n"
    result = unspin("run", team, env=four_of_eight)
    assert result.stdout == "4\n"
    assert "4 threads per pool (Slurm's allocation, SLURM_CPUS_PER_TASK=4; --keep-threads" in result.stderr


@pytest.mark.parametrize(
    ("flags", "variables", "size"),
    [
        (["--keep-threads"], {}, 8),
        (["--threads", "6"], {}, 6),
        ([], {"OMP_NUM_THREADS": 7}, 7),
        (["--threads", "6"], {"OMP_NUM_THREADS": 7}, 7),
        ([], {"UNSPIN_THREADS": 5}, 5),
        ([], {"UNSPIN_DISABLE": 1}, 8),
    ],
)
def test_flags_and_the_users_variables_decide_the_count(team, four_of_eight, flags, variables, size):
    assert unspin("run", *flags, team, env=four_of_eight | variables).stdout == f"{size}\n"


def test_the_line_names_keep_threads_only_when_a_count_changed(team, four_of_eight):
    assert "--keep-threads" not in unspin("run", team, env=four_of_eight | {"OMP_NUM_THREADS": 7}).stderr


@pytest.mark.parametrize(
    ("outer", "inner", "size"),
    [
        ([], ["--threads", "6"], 6),
        ([], ["--keep-threads"], 8),
        (["--threads", "2"], [], 4),
        (["--keep-threads"], [], 4),
    ],
)
def test_a_nested_launch_is_not_misled(team, four_of_eight, outer, inner, size):
    between = f"import subprocess, sys; {TEAM_IN_PYTHON}; subprocess.run(sys.argv[1:])"
    result = unspin("run", *outer, PYTHON, "-c", between, UNSPIN, "run", *inner, team, env=four_of_eight)
    assert result.stdout == f"{size}\n"
    assert "warning" not in result.stderr


def test_a_child_with_another_budget_works_out_its_own(team, four_of_eight):
    code = f"import os; print({TEAM_IN_PYTHON}, flush=True); os.system('SLURM_CPUS_PER_TASK=6 {team}')"
    assert unspin("run", PYTHON, "-c", code, env=four_of_eight).stdout == "4\n6\n"


def test_torchrun_still_limits_its_workers(tmp_path, four_of_eight):
    (tmp_path / "rank.py").write_text(f"import os; os.write(1, b'%d ' % {TEAM_IN_PYTHON})")
    torchrun = [PYTHON, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    sizes = run(*loopback_only(), UNSPIN, "run", *torchrun, tmp_path / "rank.py", env=four_of_eight).stdout.split()
    assert len(sizes) == 2
    assert sum(map(int, sizes)) <= 4


def test_joblib_still_limits_its_workers(four_of_eight):
    code = (
        f"import joblib; own = {TEAM_IN_PYTHON}\n"
        f"print([own, *joblib.Parallel(4)(joblib.delayed(lambda: {TEAM_IN_PYTHON})() for _ in range(4))])"
    )
    own, *workers = json.loads(unspin("run", PYTHON, "-c", code, env=four_of_eight).stdout)
    assert own == 4
    assert max(workers) <= 2  # joblib's own limit: it divides the CPUs, and knows nothing of Slurm


def test_workers_and_pin_reach_the_program_and_not_a_nested_launch():
    show = ["sh", "-c", "echo $UNSPIN_WORKERS $UNSPIN_PIN"]
    result = unspin("run", "--workers", "3", "--pin", *show)
    assert result.stdout == "3 1\n"
    assert "shared between 3 workers" in result.stderr
    assert "--keep-threads" in result.stderr
    assert unspin("run", "--workers", "3", "--pin", UNSPIN, "run", *show).stdout == "\n"


@pytest.mark.heavy
@pytest.mark.parametrize("has_library", [True, False], ids=["linux", "as on macos"])
def test_joblibs_workers_see_its_limits_and_their_libraries_the_share(four_of_eight, has_library):
    code = """import joblib
joblib._parallel_backends.cpu_count = lambda: 8
def limits():
    import ctypes, numba, os
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    start = numba.get_num_threads()
    numba.set_num_threads(4)
    name = "VECLIB_MAXIMUM_THREADS"
    return os.environ[name], int(getenv(name.encode())), numba.config.NUMBA_NUM_THREADS, start
print(*joblib.Parallel(2)([joblib.delayed(limits)()])[0])"""
    assert run(PYTHON, "-c", code, env=four_of_eight).stdout == "4 4 4 4\n"
    exported = {"PYTHONPATH": FOLDER, "OMP_NUM_THREADS": 4, "UNSPIN_EXPORTED": "OMP_NUM_THREADS=4"}
    launcher, env = ((UNSPIN, "run"), {}) if has_library else ((), exported)
    assert run(*launcher, PYTHON, "-c", code, env=four_of_eight | env).stdout == "4 2 4 2\n"


@pytest.mark.heavy
def test_pytorch_is_not_raised_beyond_a_macs_performance_cores(tmp_path):
    """The real PyTorch without our library, told that it is on a Mac with 4 performance cores of 10."""
    shim = build(Path(__file__).parent / "programs/mac_cores.c", tmp_path / "mac.so", "-shared", "-fPIC", openmp=False)
    code = """import multiprocessing, os, torch
from _unspin_site import libraries
os.sched_getaffinity = lambda _: range(10)
def size(): return torch.get_num_threads()
def start():
    libraries._size("torch")
    return size()
print(start(), *(multiprocessing.get_context("fork").Pool(jobs).starmap(size, [()] * jobs)[0] for jobs in (2, 5)))
os.environ["UNSPIN_THREADS"] = "10"
print(start())"""
    result = run(PYTHON, "-c", code, env={"PYTHONPATH": FOLDER, "LD_PRELOAD": shim})
    assert result.stdout.split() == ["4", "4", "2", "10"]
