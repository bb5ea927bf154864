"""Tries one setting per CPU in a process pool, as a hand-written parameter search does. It knows nothing of unspin.

Every worker starts a thread for every CPU, and those threads spin while they wait for each other.
"""

import hashlib
import json
import multiprocessing
import os
import sys
import time

MAX_WORKERS = 8


def timed(compute, setting, start_line=None):
    if start_line:
        start_line.wait()
    start, cpu_start = time.perf_counter(), time.process_time()
    result = compute(setting)
    return time.perf_counter() - start, time.process_time() - cpu_start, result.tobytes()


def sweep(compute):
    """Calls `compute` with 0.02, 0.04 and so on, and prints the times and a digest of the arrays that it returns."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = max(2, min(cpus, MAX_WORKERS))
    settings = [0.02 * (index + 1) for index in range(workers)]
    if "--one-at-a-time" in sys.argv:
        results = [timed(compute, setting) for setting in settings]
    else:
        spawning = multiprocessing.get_context("spawn")
        with spawning.Manager() as manager, spawning.Pool(workers) as pool:
            start_line = manager.Barrier(workers)
            results = pool.starmap(timed, [(compute, setting, start_line) for setting in settings], chunksize=1)
    seconds, cpu_seconds, arrays = zip(*results, strict=True)
    digest = hashlib.sha256(b"".join(arrays)).hexdigest()[:16]
    print(json.dumps({"workers": workers, "seconds": max(seconds), "cpu_seconds": sum(cpu_seconds), "digest": digest}))
