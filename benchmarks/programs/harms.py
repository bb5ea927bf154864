"""Usage: harms.py JOB [FOLDER]. Prints seconds, peak MB and 1 if unspin is on. With ENABLE set it calls enable()."""

import _ctypes
import ctypes
import multiprocessing
import os
import resource
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

Job = Callable[[], object]


def _fork_beside_a_busy_thread(count: int) -> Callable[[], list[int]]:
    def stay_busy() -> None:
        while True:
            sum(range(1000))

    threading.Thread(target=stay_busy, daemon=True).start()
    return lambda: [os.fork() or os._exit(0) for _ in range(count)]


def forks() -> Job:
    import cv2  # noqa: F401 (unspin follows its pool across forks)

    return _fork_beside_a_busy_thread(100)


def forks_after_a_job() -> Job:
    import cv2
    import numpy

    cv2.GaussianBlur(numpy.zeros((600, 800, 3), "u1"), (5, 5), 0)
    fork_many = _fork_beside_a_busy_thread(40)
    return lambda: [os.waitpid(child, 0) for child in fork_many()]


def _fresh_workers(method: str, tasks: int) -> Job:
    def work() -> None:
        with multiprocessing.get_context(method).Pool(2, maxtasksperchild=1) as pool:
            assert pool.map(abs, range(-tasks, 0), chunksize=1) == list(range(tasks, 0, -1))

    return work


def forked_workers() -> Job:
    import sklearn.cluster  # noqa: F401 (its three pools are what each worker has to resize)

    return _fresh_workers("fork", 120)


def spawned_workers() -> Job:
    return _fresh_workers("spawn", 20)


def plugins() -> Job:
    paths = sorted(map(str, Path(sys.argv[2]).glob("*.so")))

    def load_and_reload() -> None:
        loaded = [ctypes.CDLL(path) for path in paths]
        assert all(library.count_members() for library in loaded)
        for index in range(1, 201):  # the first keeps the OpenMP runtime loaded
            _ctypes.dlclose(loaded[index]._handle)
            loaded[index] = ctypes.CDLL(paths[index])
            assert loaded[index].count_members()

    return load_and_reload


def children() -> Job:
    return lambda: [subprocess.run(["true"], check=True) for _ in range(400)]


if __name__ == "__main__":
    job = globals()[sys.argv[1]]()
    if os.environ.get("ENABLE"):
        import unspin

        assert unspin.enable()
    start = time.perf_counter()
    job()
    print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    print(int("unspin" in sys.modules or "libunspin" in Path("/proc/self/maps").read_text()))
