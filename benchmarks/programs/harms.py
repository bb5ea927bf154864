"""Usage: harms.py JOB [FOLDER]. Prints its seconds and peak resident MB. With ENABLE set it calls enable()."""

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


def forks() -> Job:
    import cv2
    import numpy

    def stay_busy() -> None:
        while True:
            sum(range(1000))

    def fork_many() -> None:
        for _ in range(40):
            if not (child := os.fork()):
                os._exit(0)
            children.append(child)

    children: list[int] = []
    cv2.GaussianBlur(numpy.zeros((600, 800, 3), "u1"), (5, 5), 0)
    threading.Thread(target=stay_busy, daemon=True).start()
    return lambda: (fork_many(), [os.waitpid(child, 0) for child in children])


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
