"""`limit()` leaves nothing behind. MKL's part is in test_mkl.py."""

import pytest

from tests.catalog.work import python

pytestmark = pytest.mark.heavy


def test_blocks_that_overlap_in_two_threads_restore_the_first_size():
    code = """import concurrent.futures, numpy, threadpoolctl, unspin
threadpoolctl.threadpool_limits(3)
show = lambda: print(unspin.pools()[0].threads)
first, second = unspin.limit(1), unspin.limit(2)
with concurrent.futures.ThreadPoolExecutor(1) as other:
    first.__enter__(), other.submit(second.__enter__).result()
    first.__exit__(None, None, None), show()
    other.submit(second.__exit__, None, None, None).result(), show()"""
    assert python(code).stdout.split() == ["2", "3"]


def test_it_does_not_start_numba_but_limits_it_once_the_program_does():
    code = """import numba, unspin
with unspin.limit(1):
    print(numba.np.ufunc.parallel._is_initialized, numba.get_num_threads())
print(numba.get_num_threads())"""
    assert python(code, env={"NUMBA_NUM_THREADS": 3}).stdout.split() == ["False", "1", "3"]
