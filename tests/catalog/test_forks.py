"""Forked children of the pools that `unspin run` carries across a fork."""

import pytest

from tests.catalog.work import OPENCV, python, work_on
from unspin.system.budget import read_budget

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(read_budget().threads < 2, reason="a pool needs two cores")]
_PRELUDE = "import os, sys, threading, time\nfrom outcomes import after_fork, started_thread\nexpected = work()\n"


def printed(name, code, folder, layer="", flags=(), **options):
    return python(f"{work_on(name, layer, folder)}{_PRELUDE}{code}", flags, **options).stdout.split()


def test_opencvs_child_can_shrink_its_pool_and_its_parent_keeps_the_count():
    code = """cv2.setNumThreads(4)
work(), time.sleep(0.2)
print(after_fork(lambda: (cv2.getNumThreads(), work())), cv2.getNumThreads())
print(after_fork(lambda: cv2.setNumThreads(2) or work(), work()))
print(after_fork(lambda: cv2.setNumThreads(1) or work(), work()))"""
    code = f"{OPENCV}{_PRELUDE}{code}"
    assert python(code, ["--keep-threads"]).stdout.split() == ["survives", "4", "survives", "serial"]


def test_on_stock_opencvs_child_hangs_as_it_shrinks(tmp_path):
    code = "time.sleep(0.5)\nprint(after_fork(lambda: cv2.setNumThreads(1) or work(), expected))"
    assert printed("opencv", code, tmp_path, flags=None) == ["hangs"]


def test_opencv_survives_beside_sleeping_threads_from_any_thread_and_in_a_grandchild(tmp_path):
    code = """started_thread(threading.Event().wait), started_thread(lambda: time.sleep(999))
time.sleep(0.5)
print(after_fork(work))
started_thread(lambda: time.sleep(0.5) or print(after_fork(work))).join()
print(after_fork(lambda: (work(), after_fork(work), work()), (expected, "survives", expected)))"""
    assert printed("opencv", code, tmp_path) == ["survives"] * 3


def test_forks_beside_a_thread_that_is_using_opencv_harm_neither_side(tmp_path):
    code = """results, done = set(), threading.Event()
def keep_working():
    while not done.is_set():
        results.add(work())
thread = started_thread(keep_working)
print(*{after_fork(lambda: cv2.setNumThreads(1) or work(), expected) for _ in range(8)})
done.set(), thread.join()
print(results == {expected}, cv2.getNumThreads())"""
    assert printed("opencv", code, tmp_path, flags=["--threads", "3"]) == ["serial", "True", "3"]


@pytest.mark.parametrize(("flags", "ending"), [(None, "hangs"), ([], "serial")])
def test_a_child_can_free_an_onnx_session(flags, ending, tmp_path):
    code = "time.sleep(1)\nprint(after_fork(lambda: globals().update(session=None) or 1, 1))"
    assert printed("onnxruntime", code, tmp_path, flags=flags) == [ending]


def test_a_child_can_give_an_onnx_session_new_threads_and_exit(tmp_path):
    code = """time.sleep(1)
print(after_fork(lambda: session.set_providers(["CPUExecutionProvider"]) or work(), expected), flush=True)
if os.fork():
    print(os.wait()[1])"""
    assert printed("onnxruntime", code, tmp_path, timeout=60) == ["survives", "0"]


def test_numbas_openmp_layer_survives_in_a_grandchild_and_in_a_pool(tmp_path):
    code = """print(after_fork(lambda: (work(), after_fork(work)), (expected, "survives")))
import multiprocessing
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map_async(kernel, [5_000_000] * 4).get(60) == [expected] * 4)"""
    assert printed("numba", code, tmp_path, "omp") == ["survives", "True"]


def test_numbas_openmp_layer_still_refuses_a_fork_where_regions_pass_through(tmp_path):
    env = {"OMP_NUM_THREADS": ",".join("2" * 17)}  # more levels than our runtime takes
    assert printed("numba", "print(after_fork(work))", tmp_path, "omp", env=env)[-1] == "aborts"
