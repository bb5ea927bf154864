"""Trains models on a local Dask cluster of two workers. With ENABLE_UNSPIN set, it registers unspin's plugin."""

import os
from typing import Any

from distributed import Client, LocalCluster

from benchmarks import workloads
from benchmarks.programs.answering import answer

TASKS = 6


def train(_: int) -> Any:
    return workloads.hgb().run(lambda: None)


if __name__ == "__main__":
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        if os.environ.get("ENABLE_UNSPIN"):
            from unspin.integrations.dask import UnspinPlugin

            client.register_plugin(UnspinPlugin())
        job = workloads.Job(lambda _: sum(client.gather(client.map(train, range(TASKS), pure=False))), 1)
        answer(lambda limit, repeats: workloads.measure(job, limit, repeats))
