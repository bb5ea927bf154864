import json
import os
import tempfile
from pathlib import Path

os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")

import ray
from probe import probe
from ray.cluster_utils import Cluster

from unspin.integrations.ray import gather_records, setup_worker

# Even with usage reporting and the dashboard off, this server would ask cloud metadata addresses where it runs.
assert hasattr(ray._private.node.Node, "start_api_server")
ray._private.node.Node.start_api_server = lambda *_, **__: None
NODE = {"node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20, "include_dashboard": False}


@ray.remote(num_cpus=2)
class Actor:
    def probe(self):
        return probe()


def observe(cluster):
    cluster.add_node(num_cpus=0, **NODE)
    os.environ["OMP_WAIT_POLICY"] = "active"
    odd = cluster.add_node(num_cpus=0, **NODE)
    del os.environ["OMP_WAIT_POLICY"]
    ray.init(cluster.address, runtime_env={"worker_process_setup_hook": setup_worker})
    task = ray.remote(probe)
    return {
        "tasks": [ray.get(task.options(num_cpus=cpus).remote()) for cpus in (1, 2, 0.5)],
        "own": ray.get(task.options(num_cpus=1, runtime_env={"env_vars": {"OMP_NUM_THREADS": "2"}}).remote()),
        "actor": ray.get(Actor.remote().probe.remote()),
        "records": list(gather_records("records")),
        "odd": odd.node_id[:8],
    }


# Not the test's folder, whose path is too long for Ray's sockets.
with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
    os.environ["RAY_TMPDIR"] = folder
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 2, **NODE})
    try:
        Path("observed.json").write_text(json.dumps(observe(cluster)))
    finally:
        ray.shutdown()
        cluster.shutdown()
