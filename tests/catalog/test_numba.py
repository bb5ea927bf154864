"""numba's threading layers under `unspin run`."""

import signal

import pytest

from tests.catalog.work import NUMBA, python, work_on

pytestmark = pytest.mark.heavy
WORKQUEUE = {"NUMBA_THREADING_LAYER": "workqueue", "NUMBA_NUM_THREADS": 2}


def test_callers_of_every_kind_of_kernel_take_turns_when_compiled_or_cached_and_after_forks(tmp_path):
    for cache_hits in "01":
        result = python("import numba_callers\nnumba_callers.main()", [], WORKQUEUE | {"NUMBA_CACHE_DIR": tmp_path})
        assert result.stdout.split() == ["workqueue", cache_hits, "True", "survives", "survives"]


def test_enable_gives_the_same_turns():
    code = f"import unspin, numba, outcomes\nunspin.enable()\n{NUMBA}print(outcomes.two_callers(work))"
    assert python(code, env=WORKQUEUE).stdout == "works\n"


def test_a_nested_kernel_aborts_as_on_stock_and_does_not_wait_for_itself():
    code = """import numpy
@numba.njit(parallel=True)
def inner(values):
    for i in numba.prange(len(values)):
        values[i] += i
    return values
@numba.njit(parallel=True)
def outer(n):
    total = 0
    for i in numba.prange(n):
        total += int(inner(numpy.ones(9 + i)).sum())
    return total
outer(9)"""
    result = python(f"import numba\n{code}", [], WORKQUEUE, check=False)
    assert result.returncode == -signal.SIGABRT
    assert "nested parallel region" in result.stderr


def test_a_workqueue_with_another_signature_is_left_alone():
    code = """import numba, numba.np.ufunc.parallel as parallel, ctypes
parallel.__loader__.get_source = lambda name: "parallel_for_ty = another"
from numba.np.ufunc import workqueue
spans = (line.split()[0].split("-") for line in open("/proc/self/maps") if "workqueue" in line)
print(any(int(start, 16) <= workqueue.parallel_for < int(end, 16) for start, end in spans))"""
    result = python(code, [], WORKQUEUE, may_warn=True)
    assert result.stdout == "True\n"
    assert "unspin: warning: take_turns failed" in result.stderr


def test_starting_the_openmp_layer_leaves_other_libraries_their_count(half_of_eight, tmp_path):
    code = "import ctypes\nwork()\nprint(ctypes.CDLL('libgomp.so.1').omp_get_max_threads(), numba.get_num_threads())"
    code = work_on("numba", "omp", tmp_path) + code
    assert python(code, env=half_of_eight | {"OMP_NUM_THREADS": 4}).stdout == "8 8\n"
    assert python(code, [], half_of_eight).stdout == "4 4\n"


@pytest.mark.parametrize(
    ("flags", "env"),
    [(["--threads", "1"], {}), ([], {"OMP_NUM_THREADS": 1, "NUMBA_NUM_THREADS": 3})],
    ids=["--threads", "variables"],
)
def test_starting_the_openmp_layer_leaves_pytorch_its_count(flags, env):
    code = "import torch, numba\ntorch.get_num_threads(), numba.get_num_threads()\nprint(torch.get_num_threads())"
    assert python(code, flags, env | {"NUMBA_THREADING_LAYER": "omp"}).stdout == "1\n"
