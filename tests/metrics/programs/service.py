"""The recipe of docs/metrics.md. /work runs ten regions, and answers with the worker's PID."""

import ctypes
import os

from prometheus_client import CollectorRegistry, make_wsgi_app, multiprocess

import unspin
from unspin.integrations.prometheus import UnspinCollector

unspin.enable()
library = ctypes.CDLL(os.environ["REGIONS_LIBRARY"])
library.run_regions(1000)  # as a model warms up: once with --preload, and otherwise in each worker

registry = CollectorRegistry()
if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
    multiprocess.MultiProcessCollector(registry)
UnspinCollector(registry)
metrics_app = make_wsgi_app(registry)


def wsgi(environ, start_response):
    if environ["PATH_INFO"] == "/metrics":
        return metrics_app(environ, start_response)
    library.run_regions(10)
    start_response("200 OK", [])
    return [str(os.getpid()).encode()]
