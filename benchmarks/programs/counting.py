"""counting WORKERS: prints, as JSON, what each of so many forked workers has, or with 0 what this process has.

That is its OpenMP team, OpenBLAS's count, its CPUs, and the bits of two products. With ENABLE_UNSPIN set, it first
calls `unspin.enable()`.
"""

import ctypes
import hashlib
import json
import multiprocessing
import os
import sys

if os.environ.get("ENABLE_UNSPIN"):
    import unspin

    unspin.enable()

import numpy as np
from threadpoolctl import threadpool_info

openmp = ctypes.CDLL(os.environ["TEAM_LIBRARY"])
workers = int(sys.argv[1])
everyone = multiprocessing.Barrier(max(workers, 1))


def report(_: object = None) -> dict[str, object]:
    everyone.wait()  # so that no worker takes two jobs
    (blas,) = (pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
    row = np.sqrt(np.arange(1.0, 40001.0))
    square = row.reshape(200, 200)
    bits = hashlib.sha256((row @ np.sin(row)).tobytes() + (square @ square).tobytes()).hexdigest()[:12]
    return {"team": openmp.count_members(), "blas": blas, "cpus": sorted(os.sched_getaffinity(0)), "bits": bits}


if workers:
    with multiprocessing.get_context("fork").Pool(workers) as pool:
        print(json.dumps(pool.map(report, range(workers))))
else:
    print(json.dumps([report()]))
