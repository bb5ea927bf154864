import json
import os
from pathlib import Path

from distributed import Client, LocalCluster, __version__
from probe import probe

from unspin.errors import UnspinError
from unspin.integrations.dask import UnspinPlugin, gather_records


def probe_every_worker(client):
    return client.gather([client.submit(probe, workers=[name], pure=False) for name in sorted(client.nthreads())])


def main():
    observed = {"version": __version__}
    cluster = LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        observed["stock"] = probe_every_worker(client)
        client.register_plugin(UnspinPlugin())
        observed["alone"] = probe_every_worker(client)
        cluster.scale(3)
        client.wait_for_workers(3)
        observed["joined"] = probe_every_worker(client)
        client.register_plugin(UnspinPlugin())
        observed["shared"] = probe_every_worker(client)
        client.register_plugin(UnspinPlugin(threads=2))
        observed["given"] = probe_every_worker(client)

        observed["odd"] = sorted(client.nthreads())[1]
        client.run(lambda: os.environ.update(OMP_WAIT_POLICY="active"), workers=[observed["odd"]])
        observed["records"] = list(gather_records(client, "records"))
        try:
            gather_records(client, command=["no-such-command"])
        except UnspinError as error:
            observed["error"] = str(error)
    Path("observed.json").write_text(json.dumps(observed))


if __name__ == "__main__":
    main()
