"""`--threads N` is exact on a machine of any size, so one CPU gives the bits of two."""

import functools
import os
from pathlib import Path

import pytest

from tests.runtime.harness import assert_served
from tests.support.commands import PYTHON, run, run_with_stats, unspin
from tests.support.compiling import build
from tests.support.mounts import with_mounts

PROGRAM = Path(__file__).parent / "programs/count_dependent.py"
LIBRARIES = ("numpy", "scipy", "pytorch", "sklearn", "xgboost", "lightgbm", "numba")
ONE_CPU = ("taskset", "-c", min(os.sched_getaffinity(0)))


def results(output):
    return dict(line.split(": ") for line in output.splitlines())


@functools.cache
def with_threads(count, *prefix, libraries=LIBRARIES):
    result, stats = run_with_stats(*prefix, PYTHON, PROGRAM, *libraries, flags=["--threads", count], timeout=280)
    assert_served(stats)
    exact = {name: value for name, value in results(result.stdout).items() if "mkl" not in name}  # it keeps its cap
    return {name: value for name, value in exact.items() if count <= 2 or "by arrival" not in name}


@pytest.mark.parametrize("count", [2, 5])
def test_one_cpu_gives_the_bits_of_two(count):
    on_one = with_threads(count, *ONE_CPU)
    assert on_one == with_threads(count)
    assert {value for name, value in on_one.items() if name.endswith("threads")} == {str(count)}


def test_each_library_has_other_bits_on_one_cpu_of_stock():
    stock, exact = results(run(*ONE_CPU, PYTHON, PROGRAM, *LIBRARIES).stdout), with_threads(2)
    differing = {name.split()[0] for name in exact if stock[name] != exact[name] and not name.endswith("threads")}
    assert differing == set(LIBRARIES)


def test_xgboost_in_a_container_with_a_quota():
    container = with_mounts("mount -t tmpfs none /sys/fs/cgroup && echo 100000 100000 > /sys/fs/cgroup/cpu.max")
    capped = results(run(*container, PYTHON, PROGRAM, "xgboost", env={"OMP_NUM_THREADS": 2}).stdout)
    assert capped["xgboost hist"] != with_threads(2)["xgboost hist"]
    assert with_threads(2, *container, libraries=("xgboost",))["xgboost hist"] == with_threads(2)["xgboost hist"]


def test_joblibs_workers_have_the_count_too():
    code = """
import joblib, numpy, threadpoolctl
def count(_):
    import numpy
    return [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
print(joblib.Parallel(2)(joblib.delayed(count)(each) for each in range(2)))
"""
    assert unspin("run", "--threads", 3, *ONE_CPU, PYTHON, "-c", code).stdout == "[[3], [3]]\n"


@pytest.mark.parametrize(("flags", "seen"), [((), "3 1"), (("-DPINS",), "1 1")])
def test_only_code_that_does_not_pin_is_told_of_more_processors(tmp_path, flags, seen):
    program = build(PROGRAM.with_name("processors.c"), tmp_path / "processors", *flags)
    assert unspin("run", "--threads", 3, *ONE_CPU, program).stdout == f"{seen}\n"
    assert unspin("run", *ONE_CPU, program).stdout == "1 1\n"


def test_a_child_does_not_inherit_what_lifts_the_caps():
    code = "import os, numba; numba.get_num_threads(); os.environ['NUMBA_OPT'] = '1'; numba.config.reload_config()"
    code += "; os.system(f'echo {numba.get_num_threads()}/$NUMBA_NUM_THREADS')"
    assert unspin("run", "--threads", 3, *ONE_CPU, PYTHON, "-c", code).stdout == "3/\n"
