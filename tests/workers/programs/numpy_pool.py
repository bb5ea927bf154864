"""Usage: numpy_pool.py START_METHOD. Prints OpenBLAS's count in the parent, then in the two workers of a pool."""

import multiprocessing
import sys

import numpy  # noqa: F401 (its pool)
import threadpoolctl


def count(_=None):
    return threadpoolctl.threadpool_info()[0]["num_threads"]


if __name__ == "__main__":
    if sys.argv[1] == "loky":
        import joblib

        workers = joblib.Parallel(2)(joblib.delayed(lambda: __import__("numpy") and count())() for _ in range(2))
    else:
        with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
            workers = pool.map(count, range(2), 1)
    print(count(), *workers)
