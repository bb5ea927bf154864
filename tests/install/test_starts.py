"""What a Python gets, however it starts, once unspin is installed in its environment."""

import json
import os
from pathlib import Path

import pytest

import unspin as package
from tests.install.environments import PRINT_IS_LOADED, counted, status
from tests.support.cgroups import cpu_quota
from tests.support.commands import run, unspin
from tests.workers.support import PROGRAMS
from unspin.plan.environment import user_environment
from unspin.system.budget import read_budget

PRINT_BLAS = "import numpy, threadpoolctl; print(threadpoolctl.threadpool_info()[0]['num_threads'])"
BOOSTING = """
import hashlib, numpy
from sklearn.ensemble import HistGradientBoostingRegressor

rows = numpy.random.default_rng(0).normal(size=(600, 300))
product = rows @ rows.T
fitted = HistGradientBoostingRegressor(max_iter=3).fit(rows[:, :9], product[0]).predict(rows[:, :9])
print(hashlib.sha256(product.tobytes() + fitted.tobytes()).hexdigest())
"""
CPUS = len(os.sched_getaffinity(0))


@pytest.mark.heavy
def test_it_gives_what_the_launcher_gives_with_the_same_bits(python, tmp_path):
    env = {"OMP_NUM_THREADS": 2}
    stock, untouched = counted(python, "-c", BOOSTING, env=env | {"UNSPIN_DISABLE": 1})
    ours, stats = counted(python, "-c", BOOSTING, env=env)
    launched = unspin("run", "--stats", tmp_path / "stats", python, "-c", BOOSTING, env=env)
    on_top = json.loads((tmp_path / "stats").read_text())
    assert (ours.stdout, launched.stdout, ours.stderr) == (stock.stdout, stock.stdout, "")
    assert (untouched.regions, untouched.openblas, stats.passed_through) == (0, [], 0)
    assert stats.regions == on_top["regions"] > 0
    assert [cure.to_dict() for cure in stats.openblas] == on_top["openblas"]
    assert stats.openblas and all(cure.loops for cure in stats.openblas)


def test_a_plain_start_loads_next_to_nothing(python, tmp_path):
    (tmp_path / "unspin.toml").write_text("threads = 3")
    code = "import json, sys; print(*sys.modules)"
    for folder in (tmp_path, "/"):
        result = run(python, "-c", code, cwd=folder)
        assert result.stderr == ""
        assert {"_unspin_site", "_ctypes", "typing", "_unspin.plan.planner"}.isdisjoint(result.stdout.split())


@pytest.mark.parametrize("flags", [[], ["-I"]])
def test_pools_are_sized_as_it_starts_with_no_other_variable(python, flags):
    assert run("env", "-i", "SLURM_CPUS_PER_TASK=1", python, *flags, "-c", PRINT_BLAS).stdout == "1\n"


def test_a_quota_is_read_as_it_starts(python):
    with cpu_quota(0.9) as inside:
        assert run(*inside, python, "-c", PRINT_BLAS, env={"UNSPIN_KEEP_OPENBLAS": 1}).stdout == "1\n"


def test_the_users_settings_win(python):
    code = f"import os; os.environ['OMP_NUM_THREADS'] = '2'; {PRINT_BLAS}"
    assert run(python, "-c", code, env={"SLURM_CPUS_PER_TASK": 1}).stdout == f"{min(2, CPUS)}\n"


@pytest.mark.parametrize("config", [None, "threads = 2"])
def test_children_in_any_language_get_the_runtime(python, team, tmp_path, config):
    if config:
        (tmp_path / "unspin.toml").write_text(config)
    _, stats = counted(python, "-c", "import subprocess, sys; subprocess.run(sys.argv[1])", team, cwd=tmp_path)
    assert stats.regions > 0


def test_a_child_gets_the_runtime_before_anything_is_imported(python, team):
    assert counted(python, "-c", "import os, sys; os.system(sys.argv[1])", team)[1].regions > 0


def test_a_rank_gets_its_share_and_passes_it_on(python):
    env = {"OMPI_COMM_WORLD_LOCAL_RANK": 0, "OMPI_COMM_WORLD_LOCAL_SIZE": CPUS + 1, "UNSPIN_KEEP_OPENBLAS": 1}
    code = f"{PRINT_BLAS}; import os; print(os.environ['UNSPIN_SHARE'][:2])"
    assert run(python, "-c", code, env=env).stdout == "1\n1@\n"


@pytest.mark.heavy
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver", "loky"])
def test_workers_get_their_share(python, method):
    env = {"SLURM_CPUS_PER_TASK": 2, "UNSPIN_KEEP_OPENBLAS": 1}  # so that its count is the share
    result = run(python, PROGRAMS / "numpy_pool.py", method, env=env)
    assert (result.stdout, result.stderr) == (f"{read_budget(environ={'SLURM_CPUS_PER_TASK': '2'}).threads} 1 1\n", "")


def test_the_config_of_the_folder_where_it_started_applies(python, tmp_path):
    (tmp_path / "unspin.toml").write_text("threads = 1\n[env]\nOMP_WAIT_POLICY = 'PASSIVE'")
    code = f"import os; os.chdir('/'); {PRINT_BLAS}; print(os.environ['OMP_WAIT_POLICY'])"
    assert run(python, "-c", code, cwd=tmp_path).stdout == "1\nPASSIVE\n"
    starts_it = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]], cwd=sys.argv[2])"
    assert run(python, "-c", starts_it, code, tmp_path, cwd="/").stdout == "1\nPASSIVE\n"
    assert status(python, cwd=tmp_path)["config"] == "unspin.toml"


def test_a_config_may_choose_the_programs_own_runtime(python, tmp_path):
    (tmp_path / "unspin.toml").write_text("threads = 1\nruntime = 'program'")
    assert run(python, "-c", f"{PRINT_BLAS}; {PRINT_IS_LOADED}", cwd=tmp_path).stdout == "1\nFalse\n"
    assert "program" in status(python, cwd=tmp_path)["runtime"]
    assert unspin("run", "--no-config", python, "-c", PRINT_IS_LOADED, cwd=tmp_path).stdout == "True\n"


def test_a_bad_config_stops_nothing_and_status_names_it(python, tmp_path):
    (tmp_path / "unspin.toml").write_text("threds = 1")
    result = run(python, "-c", PRINT_IS_LOADED, cwd=tmp_path)
    assert (result.stdout, result.stderr) == ("True\n", "")
    assert "did you mean threads" in status(python, cwd=tmp_path)["warnings"][0]


def test_the_first_library_to_load_is_hooked_too(python, tmp_path):
    (tmp_path / "polars.py").write_text(
        "import ctypes; getenv = ctypes.CDLL(None).getenv; getenv.restype = ctypes.c_char_p\n"
        "print(getenv(b'POLARS_MAX_THREADS'))"
    )
    env = {"OMP_WAIT_POLICY": "PASSIVE", "SLURM_CPUS_PER_TASK": 1}
    expected = unspin("run", python, "-c", "import polars", cwd=tmp_path, env=env).stdout
    assert run(python, "-c", "import polars", cwd=tmp_path, env=env).stdout == expected == "b'1'\n"


def test_a_hook_runs_once_with_the_launcher_on_top(python, tmp_path):
    (tmp_path / "cv2.py").write_text("import _unspin_site; _unspin_site.call = lambda *hook: print('hooked')")
    assert unspin("run", python, "-c", "import cv2", cwd=tmp_path).stdout == "hooked\n"


def test_doctor_and_the_experiments_see_stock(python):
    assert "False\n" in unspin("doctor", "--", python, "-c", PRINT_IS_LOADED, check=False).stdout
    # Their own process may be one that unspin is on in.
    environ = json.loads(run(python, "-c", "import json, os; print(json.dumps(dict(os.environ)))").stdout)
    assert "libunspin.so" in environ["UNSPIN_PRELOAD"]
    assert run(python, "-c", PRINT_IS_LOADED, env=user_environment(environ)).stdout == "False\n"


def test_an_unspin_in_the_environment_is_not_hidden(python):
    code = "import unspin; print(hasattr(unspin, 'doctor'), bool(unspin.enable()), unspin.pools())"
    assert run(python, "-c", code).stdout == "False True []\n"
    assert "pip install unspin" in run(python, "-m", "unspin", "status", check=False).stderr
    assert run(python, "-c", code, env={"PYTHONPATH": Path(package.__file__).parents[1]}).stdout == "True True []\n"
