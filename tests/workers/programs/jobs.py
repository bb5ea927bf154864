"""Jobs that load their libraries only as they run."""

import ctypes
import hashlib
import os


def sizes(_=None):
    """OpenMP's count, OpenBLAS's, and that of a pool which cannot be resized."""
    import numpy  # noqa: F401 (its pool)
    import report

    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    rayon = int(getenv(b"RAYON_NUM_THREADS") or len(os.sched_getaffinity(0)))
    return [ctypes.CDLL("libgomp.so.1").omp_get_max_threads(), *report.sizes()["blas"], rayon]


def solve(_=None):
    import numpy

    matrix = numpy.random.default_rng(0).random((300, 300))
    return [*sizes()[:2], hashlib.sha256(numpy.linalg.solve(matrix, matrix[0]).tobytes()).hexdigest()]


def limit_openblas(count):
    import numpy  # noqa: F401
    import threadpoolctl

    threadpoolctl.threadpool_limits(count, "blas")


def pipeline(path):
    return ctypes.CDLL(path).pipeline()
