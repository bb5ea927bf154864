"""Trains one model per CPU in a process pool, as a hand-written parameter search does. It knows nothing of unspin.

Every worker starts a thread for every CPU, and those threads spin while they wait for each other.
"""

import hashlib
import json
import multiprocessing
import os
import sys
import time

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

MAX_WORKERS = 8


def train(learning_rate, start_line=None):
    features = np.random.default_rng(0).normal(size=(5000, 20))
    labels = features[:, 0] * features[:, 1] > features[:, 2]
    model = HistGradientBoostingClassifier(learning_rate=learning_rate, max_iter=25, random_state=0)
    if start_line:
        start_line.wait()
    start, cpu_start = time.perf_counter(), time.process_time()
    predictions = model.fit(features, labels).predict_proba(features)
    return time.perf_counter() - start, time.process_time() - cpu_start, predictions.tobytes()


def main():
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = max(2, min(cpus, MAX_WORKERS))
    learning_rates = [0.02 * (index + 1) for index in range(workers)]
    if "--one-at-a-time" in sys.argv:
        results = [train(rate) for rate in learning_rates]
    else:
        spawning = multiprocessing.get_context("spawn")
        with spawning.Manager() as manager, spawning.Pool(workers) as pool:
            start_line = manager.Barrier(workers)
            results = pool.starmap(train, [(rate, start_line) for rate in learning_rates], chunksize=1)
    seconds, cpu_seconds, predictions = zip(*results, strict=True)
    digest = hashlib.sha256(b"".join(predictions)).hexdigest()[:16]
    print(json.dumps({"workers": workers, "seconds": max(seconds), "cpu_seconds": sum(cpu_seconds), "digest": digest}))


if __name__ == "__main__":
    main()
