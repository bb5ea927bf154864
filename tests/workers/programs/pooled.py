"""Usage: pooled.py KIND START_METHOD WORKERS. Prints a line for the parent, then one for each worker."""

import concurrent.futures
import multiprocessing
import os
import sys

import report

if __name__ == "__main__":
    kind, method, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
    exec(os.environ.get("FIRST", ""))
    context = multiprocessing.get_context(method)
    with context.Manager() as manager:
        barriers = [manager.Barrier(count)] * count
        if kind == "pool":
            with context.Pool(count) as pool:
                answers = pool.map(report.describe, barriers, 1)
        elif kind == "executor":
            with concurrent.futures.ProcessPoolExecutor(count, context) as executor:
                answers = list(executor.map(report.describe, barriers))
        else:
            import joblib

            answers = joblib.Parallel(count, backend=kind)(map(joblib.delayed(report.describe), barriers))
    for answer in (report.describe(), *answers):
        report.show(answer)
