"""For each workload named on standard input, runs its job once and prints the seconds."""

import functools
import sys

from benchmarks.workloads import WORKLOADS, measure


@functools.cache
def job(name: str):
    return WORKLOADS[name]()


if __name__ == "__main__":
    for line in sys.stdin:
        print(measure(job(line.strip()), limit=2).wall, flush=True)
