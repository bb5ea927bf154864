"""Settings that size OpenMP but lose to OMP_NUM_THREADS, asked of the real runtimes."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.support.commands import PYTHON, run, unspin
from tests.support.compiling import build
from tests.support.conda import conda_environment
from tests.support.machines import ONE_THREAD

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one thread must differ from the default"),
]

INTEL = Path(sys.prefix) / "lib/libiomp5.so"
# On a machine of many CPUs this makes the budget 2, and so gives unspin a default to set.
TWO_CPUS = {"SLURM_CPUS_PER_TASK": 2}
ONE_CPU = {"SLURM_CPUS_PER_TASK": 1, **ONE_THREAD}
# Our default is 1, and the user's setting leaves more.
WIDE = {
    "KMP_HW_SUBSET": "1s",
    "KMP_PLACE_THREADS": "1s",
    "OMP_PLACES": "threads(2)",
    "GOMP_CPU_AFFINITY": " ".join(map(str, sorted(os.sched_getaffinity(0))[:2])),
}


@pytest.fixture(scope="module")
def llvm_team(tmp_path_factory):
    return build(Path(__file__).parent / "programs/team.c", tmp_path_factory.mktemp("llvm") / "team", compiler="clang")


@pytest.mark.parametrize("name", WIDE)
def test_our_default_yields_to_what_sizes_llvms_runtime(llvm_team, team, name):
    env = ONE_CPU | {name: WIDE[name]}
    stock = run(llvm_team, env=env).stdout
    assert run(llvm_team, env=env | {"OMP_NUM_THREADS": 1}).stdout == "1\n" != stock
    assert unspin("run", llvm_team, env=env).stdout == stock
    assert unspin("run", "--threads", "3", llvm_team, env=env).stdout == "3\n"
    # GNU's runtime does not take its count from these.
    assert unspin("run", team, env=env).stdout == "1\n"


@pytest.mark.parametrize("name", ["KMP_HW_SUBSET", "OMP_NUM_THREADS_ALL"])
def test_env_exports_no_count_over_them_unless_asked(name):
    def exported(*flags):
        lines = unspin("env", *flags, env=ONE_CPU | {name: "2"}).stdout.splitlines()
        return dict(line.removeprefix("export ").split("=") for line in lines)

    variables = exported()
    assert (variables[name], variables["OPENBLAS_NUM_THREADS"]) == ("2", "1")
    assert variables.keys().isdisjoint({"OMP_NUM_THREADS", "MKL_NUM_THREADS"})
    assert exported("--threads", "3")["OMP_NUM_THREADS"] == "3"


def test_places_by_name_are_no_count(llvm_team):
    assert unspin("run", llvm_team, env=ONE_CPU | {"OMP_PLACES": "cores"}).stdout == "1\n"


def test_our_default_yields_to_the_count_for_all_devices(team):
    if not INTEL.exists():
        pytest.skip("intel-openmp is not installed")
    env = ONE_CPU | {"OMP_NUM_THREADS_ALL": 3, "LD_PRELOAD": INTEL}
    assert run(team, env=env | {"OMP_NUM_THREADS": 1}).stdout == "1\n"
    assert unspin("run", team, env=env).stdout == run(team, env=env).stdout == "3\n"


@pytest.mark.parametrize(("package", "reads_it"), [("libgomp=12", False), ("libgomp=13", True), ("libgomp", True)])
def test_it_yields_only_in_a_libgomp_that_reads_that_count(team, tmp_path, package, reads_it):
    (tmp_path / "libgomp.so.1").symlink_to(conda_environment(package) / "lib/libgomp.so.1.0.0")
    wanted = len(os.sched_getaffinity(0)) + 1
    env = ONE_CPU | {"OMP_NUM_THREADS_ALL": wanted, "LD_LIBRARY_PATH": tmp_path}
    assert (run(team, env=env).stdout == f"{wanted}\n") == reads_it
    assert unspin("run", team, env=env).stdout == (f"{wanted}\n" if reads_it else "1\n")


@pytest.mark.parametrize("order", ["import numpy; load()", "load(); import numpy"])
def test_openblas_is_still_sized_and_workers_yield_too(order):
    code = f"""import ctypes, json, multiprocessing, threadpoolctl
load = lambda: ctypes.CDLL("libomp.so.5")
def sizes():
    {order}
    return {{pool["user_api"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}}
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(json.dumps(pool.starmap(sizes, [()] * 2)[0]))
sizes()
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(json.dumps(pool.starmap(sizes, [()] * 2)[0]))"""
    env = TWO_CPUS | {"KMP_HW_SUBSET": "1s", "UNSPIN_KEEP_OPENBLAS": 1}
    stock, ours = (
        [json.loads(line) for line in start(PYTHON, "-c", code, env=env).stdout.splitlines()]
        for start in (run, lambda *command, env: unspin("run", *command, env=env))
    )
    assert ours == [{"blas": 1, "openmp": sizes["openmp"]} for sizes in stock]
    assert stock[0]["openmp"] > 1
