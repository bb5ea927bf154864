"""What a worker's pools look like, asked of the libraries themselves."""

import json
import os
import threading


def load():
    import numpy
    import sklearn.cluster

    points = numpy.random.default_rng(0).random((600, 20))
    sklearn.cluster.KMeans(2, n_init=1).fit(points)


def sizes():
    import threadpoolctl

    found = {"openmp": set(), "blas": set()}
    for library in threadpoolctl.threadpool_info():
        found[library["user_api"]].add(library["num_threads"])
    return {kind: sorted(counts) for kind, counts in found.items()}


def describe(barrier=None):
    if barrier:
        barrier.wait(100)  # so that every worker answers once
    load()
    in_thread = []
    thread = threading.Thread(target=lambda: in_thread.extend(sizes()["openmp"]))
    thread.start()
    thread.join()
    return {**sizes(), "in_thread": in_thread, "cpus": sorted(os.sched_getaffinity(0)), "pid": os.getpid()}


def show(value):
    # A worker that another thread forks would inherit a buffer with the line in it, or that buffer's lock.
    os.write(1, f"{json.dumps(value)}\n".encode())


def wsgi(_environ, respond):
    respond("200 OK", [])
    return [json.dumps(describe()).encode()]


async def asgi(_scope, _receive, send):
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body", "body": json.dumps(describe()).encode()})


if os.environ.get("LOAD_ON_IMPORT"):
    load()
if __name__ == "__main__":
    show(describe())
