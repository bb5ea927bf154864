"""serving GUNICORN_FLAG...: starts web_app on a loopback port of its own, and times a fixed number of requests."""

import http.client
import math
import socket
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.programs.answering import answer
from benchmarks.workloads import Sample

REQUESTS = 200
CLIENTS = 4
START_SECONDS = 120
REQUEST_SECONDS = 5


def request(port: int, path: str = "/", timeout: float = REQUEST_SECONDS) -> tuple[float, bytes]:
    start = time.perf_counter()
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)
    try:
        connection.request("GET", path)
        body = connection.getresponse().read()
    finally:
        connection.close()
    return time.perf_counter() - start, body


def load(port: int, requests: int) -> Sample:
    start = time.perf_counter()
    try:
        with ThreadPoolExecutor(CLIENTS) as clients:
            latencies, bodies = zip(*clients.map(request, [port] * requests), strict=True)
    except TimeoutError:
        return Sample(math.inf, math.nan, None)
    p99 = statistics.quantiles(latencies, n=100, method="inclusive")[-1]
    return Sample(time.perf_counter() - start, math.nan, b",".join(sorted(set(bodies))).decode(), p99)


with socket.create_server(("127.0.0.1", 0)) as listener:
    port = listener.getsockname()[1]
    flags = ["--bind", f"fd://{listener.fileno()}", "--log-level", "error", "--no-control-socket", *sys.argv[1:]]
    command = [sys.executable, "-m", "gunicorn", *flags, "benchmarks.programs.web_app"]
    with subprocess.Popen(command, pass_fds=[listener.fileno()], stdin=subprocess.DEVNULL) as server:
        try:
            request(port, "/health", START_SECONDS)
            answer(lambda _, repeats: load(port, REQUESTS * repeats))
        finally:
            server.terminate()
