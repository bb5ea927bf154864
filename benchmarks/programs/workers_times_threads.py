"""A worker per CPU, each of which would take every CPU. Prints the slowest one's seconds."""

import multiprocessing
import os
from typing import Any

from benchmarks import workloads


def train(start_line: Any) -> float:
    job = workloads.hgb()
    workloads.measure(job, limit=0.5)
    start_line.wait()
    return workloads.measure(job, limit=2, repeats=3).wall


if __name__ == "__main__":
    workers = len(os.sched_getaffinity(0))
    spawning = multiprocessing.get_context("spawn")
    with spawning.Manager() as manager, spawning.Pool(workers) as pool:
        print(max(pool.map(train, workers * [manager.Barrier(workers)], chunksize=1)))
