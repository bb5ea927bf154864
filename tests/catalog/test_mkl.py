"""unspin leaves MKL as a variable would: dynamic, with no thread-local count, and no more threads than cores."""

import sys

import pytest

from tests.catalog.work import installed, python
from unspin.system.budget import read_budget

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(read_budget().threads < 2, reason="a team needs two cores")]
CORES = str(read_budget().physical_cores)
# In any other state the inverse raises or hangs.
PYTORCH = """import concurrent.futures, ctypes, multiprocessing, torch, unspin
mkl = ctypes.CDLL(torch._C.__file__)
def state():
    batch = torch.randn(4, 256, 256, dtype=torch.float64, generator=torch.Generator().manual_seed(1))
    assert torch.allclose(batch @ torch.linalg.inv(batch), torch.eye(256, dtype=torch.float64), atol=1e-6)
    return f"{torch.get_num_threads()}/{mkl.MKL_Get_Max_Threads()}"
def both():
    with concurrent.futures.ThreadPoolExecutor() as threads:
        print(state(), threads.submit(state).result(), flush=True)
"""


def states(code, flags=None, env=None):
    return python(PYTORCH + code, flags, env, timeout=90).stdout.split()


def test_a_count_beyond_the_cores_is_pytorchs_alone():
    code = "both()\ntorch.linalg.qr(torch.rand(700, 700, dtype=torch.float64))\ntorch.set_num_threads(1)\nboth()"
    count = 2 * int(CORES) + 60
    assert states(code, ["--threads", str(count)]) == [f"{count}/{CORES}"] * 2 + ["1/1"] * 2


def test_limit_and_enable_keep_a_batched_inverse_working():
    code = """for count in (1, 2):
    with unspin.limit(count):
        both()
both()
unspin.enable(threads=2)
both()"""
    assert states(code, env={"OMP_NUM_THREADS": 2}) == ["1/1"] * 2 + ["2/2"] * 6


def test_so_does_a_workers_share(half_of_eight):
    code = """with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(exec, ["import __main__; __main__.both()", ""])"""
    assert [state[:2] for state in states(code, [], half_of_eight)] == ["2/"] * 2


def test_one_thread_that_the_program_chose_is_not_raised():
    code = """torch.set_num_threads(1)
with unspin.limit(2):
    both()
unspin.enable(threads=2)
both()
torch.set_num_threads(2)
with unspin.limit(1):
    both()
print(torch.get_num_threads(), mkl.MKL_Get_Max_Threads())"""
    assert states(code) == ["1/1"] * 6 + ["2", "2"]


@pytest.mark.parametrize(("variable", "afterwards"), [("OMP_NUM_THREADS", "1"), ("MKL_NUM_THREADS", "2")])
def test_limit_leaves_nothing_in_a_separate_mkl(variable, afterwards):
    code = f"""import ctypes, unspin
mkl = ctypes.CDLL({installed(f"{sys.prefix}/lib/libmkl_rt.so*")!r})
state = lambda: print(mkl.MKL_Get_Max_Threads(), mkl.MKL_Get_Dynamic(), mkl.MKL_Set_Num_Threads_Local(0))
for count in (1, 999):
    with unspin.limit(count):
        state()
    state()
ctypes.CDLL("libiomp5.so").omp_set_num_threads(1)
state()"""
    lines = python(code, env={variable: 2}).stdout.splitlines()
    assert lines == [f"{size} 1 0" for size in (1, 2, CORES, 2, afterwards)]
