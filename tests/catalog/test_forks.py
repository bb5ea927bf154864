"""Forked children of the pools that `unspin run` carries across a fork."""

import pytest

from tests.catalog.work import OPENCV, python, work_on
from unspin.system.budget import read_budget

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(read_budget().threads < 2, reason="a pool needs two cores")]
_PRELUDE = """import os, sys, threading, time
from outcomes import after_fork, started_thread
from own_threads import live_threads
expected = work()
"""


def printed(name, code, folder, layer="", flags=(), **options):
    return python(f"{work_on(name, layer, folder)}{_PRELUDE}{code}", flags, **options).stdout.split()


def test_opencvs_child_can_shrink_its_pool_and_its_parent_keeps_the_count():
    code = """cv2.setNumThreads(4)
print(after_fork(lambda: (cv2.getNumThreads(), work())), cv2.getNumThreads())
print(after_fork(lambda: cv2.setNumThreads(2) or work(), work()))
print(after_fork(lambda: cv2.setNumThreads(1) or work(), work()))"""
    code = f"{OPENCV}{_PRELUDE}{code}"
    assert python(code, ["--keep-threads"]).stdout.split() == ["survives", "4", "survives", "serial"]


def test_on_stock_opencvs_child_hangs_as_it_shrinks(tmp_path):
    code = "print(after_fork(lambda: cv2.setNumThreads(1) or work(), expected))"
    assert printed("opencv", code, tmp_path, flags=None) == ["hangs"]


def test_opencv_survives_beside_other_threads_from_any_thread_and_in_a_grandchild(tmp_path):
    code = """started_thread(threading.Event().wait), started_thread(lambda: [time.sleep(0.0005) for _ in range(10**6)])
print(after_fork(work))
started_thread(lambda: print(after_fork(work))).join()
print(after_fork(lambda: (work(), after_fork(work), work()), (expected, "survives", expected)))"""
    assert printed("opencv", code, tmp_path) == ["survives"] * 3


def test_a_fork_leaves_the_parents_opencv_threads_alone_and_enable_can_come_late(tmp_path):
    code = """import unspin
unspin.enable(keep_threads=True, keep_openblas=True), after_fork(lambda: 1)  # which ends OpenBLAS's threads
before = work(), set(live_threads())
print(after_fork(work, expected), before == (work(), set(live_threads())), len(before[1]) > 1)"""
    assert printed("opencv", code, tmp_path, flags=None) == ["survives", "True", "True"]


def test_a_late_enable_follows_an_opencv_pool_that_was_empty_at_the_first_fork():
    code = """import cv2, numpy, unspin
from outcomes import after_fork
unspin.enable(keep_threads=True, keep_openblas=True)
work = lambda: int(cv2.GaussianBlur(numpy.ones((600, 800, 3), "u1"), (5, 5), 0).sum())
print(after_fork(work, 1440000), after_fork(lambda: (work(), after_fork(work, 1440000)), (1440000, "survives")))
work()
print(after_fork(work, 1440000), after_fork(lambda: cv2.setNumThreads(1) or work(), 1440000))"""
    assert python(code, None).stdout.split() == ["survives", "survives", "survives", "serial"]


@pytest.mark.parametrize("step", ["results.add(work())", "cv2.setNumThreads(1), cv2.setNumThreads(9), small()"])
def test_forks_beside_a_thread_that_is_using_opencv_harm_neither_side(step, tmp_path):
    code = f"""results, done = {{expected}}, threading.Event()
small = lambda: cv2.GaussianBlur(image[:150], (3, 3), 0)
def keep_working():
    while not done.is_set():
        {step}
thread = started_thread(keep_working)
for _ in range(40):
    time.sleep(0.002)
    if not os.fork():
        import signal; signal.alarm(30)
        cv2.setNumThreads(1)
        os._exit(int(work() != expected))
    print(os.wait()[1], flush=True)
done.set(), thread.join()
print(results == {{expected}})"""
    assert printed("opencv", code, tmp_path, flags=["--threads", "3"]) == ["0"] * 40 + ["True"]


@pytest.mark.parametrize(("flags", "ending"), [(None, "hangs"), ([], "serial")])
def test_a_child_can_free_an_onnx_session(flags, ending, tmp_path):
    code = "print(after_fork(lambda: globals().update(session=None) or 1, 1))"
    assert printed("onnxruntime", code, tmp_path, flags=flags) == [ending]


def test_a_child_can_give_an_onnx_session_new_threads_and_exit(tmp_path):
    code = """renewed = lambda: session.set_providers(["CPUExecutionProvider"]) or work()
print(after_fork(renewed, expected), flush=True)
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


def test_a_worker_starts_numexprs_threads_only_as_it_uses_them(half_of_eight, tmp_path):
    code = """import multiprocessing
count_threads = lambda: len(os.listdir("/proc/self/task"))
def job():
    return count_threads(), work() == expected, count_threads(), numexpr.get_num_threads()
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(*pool.starmap(job, [()] * 2)[0])"""
    assert printed("numexpr", code, tmp_path, env=half_of_eight) == ["1", "True", "3", "2"]
