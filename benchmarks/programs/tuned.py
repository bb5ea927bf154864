"""Usage: tuned WORKLOAD. Prints the time of one job and a figure from its result, as a user's script might."""

import sys
import time

from benchmarks.workloads import WORKLOADS

if __name__ == "__main__":
    job = WORKLOADS[sys.argv[1]]()
    job.run(lambda: None)
    started = time.perf_counter()
    result = job.run(lambda: None)
    print(f"seconds {time.perf_counter() - started:.6f} mean size {abs(result).mean():.7g}")
