"""A conda-forge environment with another Python version, MKL, and LLVM's runtime in libgomp's place."""

import json
import os
from pathlib import Path

import pytest

from tests.install.environments import counted, status
from tests.packaging.test_installs import assert_runs_on_the_runtime
from tests.support.commands import PYTHON, run, run_with_stats, unspin
from tests.support.conda import conda_environment
from tests.support.machines import ONE_THREAD
from unspin.cli import group
from unspin.diagnosis import diff
from unspin.record.storage import load_record

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1200)]
PACKAGES = ("python=3.13", "numpy", "scikit-learn", "mkl-service", "libblas=*=*mkl", "_openmp_mutex=*=*_llvm")
PROGRAM = """
import hashlib, json, numpy, threadpoolctl
from sklearn.ensemble import HistGradientBoostingRegressor

rows = numpy.random.default_rng(0).normal(size=(600, 300))
product = rows @ rows.T
fitted = HistGradientBoostingRegressor(max_iter=3).fit(rows[:, :9], product[0]).predict(rows[:, :9])
pools = sorted((pool["prefix"], pool["num_threads"]) for pool in threadpoolctl.threadpool_info())
print(json.dumps([hashlib.sha256(product.tobytes() + fitted.tobytes()).hexdigest(), dict(pools)]))
"""


@pytest.fixture(scope="module")
def python():
    """UNSPIN_TEST_CONDA names an environment of PACKAGES that was made beforehand."""
    if prefix := os.environ.get("UNSPIN_TEST_CONDA"):
        return Path(prefix) / "bin/python"
    return conda_environment(*PACKAGES) / "bin/python"


def test_its_programs_run_on_our_pool_with_the_same_results(python):
    stock = run(python, "-c", PROGRAM)
    ours, stats = run_with_stats(python, "-c", PROGRAM, flags=["--keep-threads"])
    assert {"libmkl_rt", "libomp"} <= json.loads(stock.stdout)[1].keys()
    assert (ours.stdout, stats["passed_through"]) == (stock.stdout, 0)
    assert stats["regions"] > 0


@pytest.mark.parametrize("layer", [{}, {"MKL_THREADING_LAYER": "INTEL"}])
def test_mkl_service_sees_what_it_sees_on_stock(python, layer):
    probe = "import os, mkl, numpy; print(os.environ.get('MKL_THREADING_LAYER'), mkl.get_max_threads())"
    ours, _ = run_with_stats(python, "-c", probe, flags=["--keep-threads"], env=layer)
    assert ours.stdout == run(python, "-c", probe, env=layer).stdout


def test_the_launcher_says_when_our_runtime_will_be_idle(python):
    bound = {"KMP_AFFINITY": "balanced"}
    active = bound | {"CONDA_PREFIX": python.parents[1]}
    assert "really LLVM's, and KMP_AFFINITY=balanced" in unspin("run", python, "-c", "pass", env=bound).stderr
    assert "really LLVM's" in unspin("run", "sh", "-c", "true", env=active).stderr
    assert "really LLVM's" not in unspin("run", python, "-c", "pass").stderr
    assert "really LLVM's" not in unspin("run", "true", env=bound).stderr


def test_its_pools_are_sized_to_the_budget(python):
    result, _ = run_with_stats(python, "-c", PROGRAM, env=ONE_THREAD)
    assert set(json.loads(result.stdout)[1].values()) == {1}


@pytest.fixture(scope="module")
def scripts(python, wheel, tmp_path_factory):
    """Of the wheel and what it requires, on that Python, whose `os` lacks the calls of newer C libraries."""
    folder = tmp_path_factory.mktemp("on-conda")
    run(python, "-m", "venv", "--without-pip", folder)
    run(PYTHON, "-m", "pip", "--python", folder / "bin/python", "install", wheel, timeout=600)
    assert run(folder / "bin/python", "-V").stdout.startswith("Python 3.13")
    return folder / "bin"


def test_the_same_wheel_works_on_its_python(scripts, team, tmp_path):
    assert_runs_on_the_runtime([scripts / "unspin"], [team], tmp_path)


def test_every_command_works_on_its_python(scripts, team, tmp_path):
    tried = set()

    def said(command, *arguments):
        tried.add(command)
        return run(scripts / "unspin", command, *arguments, cwd=tmp_path, env={"XDG_CACHE_HOME": tmp_path}).stdout

    def answer(command, *arguments):
        return json.loads(said(command, "--format", "json", *arguments))

    here, steady = ("--python", scripts / "python"), ("sh", "-c", f"{team} >/dev/null && echo 1.5")
    assert said("run", "--threads", 3, team) == "3\n"
    assert "OMP_NUM_THREADS=4" in said("env", "--cpus", 4)
    assert answer("budget")["threads"] >= 1
    assert "spin" in said("explain", "spin-waste")
    assert "is on" in said("install", *here)
    assert answer("status", *here)["on"]
    assert "is off" in said("uninstall", *here)
    said("doctor", "--save", "scan.json", *here)
    said("doctor", "--save", "run.json", "--", team)
    said("doctor", "--save", "pid.json", "--pid", os.getpid(), "--duration", 0.3)
    assert load_record(tmp_path / "run.json").processes[0].sites[0].calls == 1
    assert load_record(tmp_path / "pid.json").processes[0].pid == os.getpid()
    assert "run.json" in said("diff", "scan.json", "run.json")
    assert str(os.getpid()) in said("top", os.getpid(), "--count", 1, "--interval", 0.2)
    verified = answer("verify", "--quick", *steady)
    assert verified["conclusion"] == "identical"
    assert any("teams shrank" in check["evidence"] for check in verified["checks"])  # which the observer saw
    assert answer("compare", "--metric", r"(1\.5)", *steady)["actions"]["regions"] == 1
    said("tune", "--metric", r"(1\.5)", "--duration", 600, "--save", *steady)
    assert "tuned_for" in (tmp_path / "unspin.toml").read_text()
    assert tried == set(group.unspin.list_commands(None))


def test_install_gives_it_what_the_launcher_gives_and_uninstall_leaves_no_trace(python):
    env = {"SLURM_CPUS_PER_TASK": 1, "PYTHONDONTWRITEBYTECODE": 1}
    launched, stats = run_with_stats(python, "-c", PROGRAM, env=env)
    before = set(python.parents[1].rglob("*"))
    unspin("install", "--python", python)
    try:
        ours, counts = counted(python, "-c", PROGRAM, env=env)
        proof = status(python, env={"SLURM_CPUS_PER_TASK": 1})["stats"]
    finally:
        unspin("uninstall", "--python", python)
    assert (ours.stdout, ours.stderr, counts.regions) == (launched.stdout, "", stats["regions"])
    assert counts.regions > 0 and proof["regions"] > 0 and proof["passed_through"] == 0
    assert set(python.parents[1].rglob("*")) == before


def values_of(comparison):
    return {found.name: tuple(found.values.values()) for found in comparison.differences}


def test_diff_puts_the_installed_runtimes_first(python):
    comparison = diff(PYTHON, python)
    assert comparison.differences[0].name == "OpenMP runtime"
    assert values_of(comparison)["OpenMP runtime"][1] == "LLVM OpenMP"


def test_diff_of_runs_shows_the_runtimes_that_were_really_loaded(python):
    with_torch = "import numpy, torch; torch.ones(300, 300) @ torch.ones(300, 300)"
    with_mkl = "import numpy; numpy.ones((300, 300)) @ numpy.ones((300, 300))"
    values = values_of(diff(run=[[PYTHON, "-c", with_torch], [python, "-c", with_mkl]]))
    assert values["OpenMP runtime"] == ("GNU OpenMP", "LLVM OpenMP")
    assert values["BLAS"] == ("OpenBLAS", "MKL")
