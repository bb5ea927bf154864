"""A sentence-embedding service behind gunicorn, alone and as two processes: stock against `unspin run`.

It downloads all-MiniLM-L6-v2 (90 MB) from Hugging Face the first time.
"""

import argparse
import contextlib
import http.client
import itertools
import json
import random
import socket
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.paired import interleaved, paired_ratio
from benchmarks.reporting import RESULTS, print_table, print_target, progress, save_samples
from benchmarks.variants import ONE_THREAD, OURS, STOCK, Variant

_VARIANTS = {"stock": STOCK, "one thread": ONE_THREAD, "unspin run": OURS}
_ROUTES = ("embed", "search")
_CLIENTS = 4
_REQUEST_SECONDS = 300  # the first waits for the model to load
# For the idle threads of the variant before to fall asleep.
_PAUSE_SECONDS = 0.3
_WORDS = "the a quick model serves short long query about threads waiting cores search report index and of".split()  # noqa: SIM905
_SENTENCES = [" ".join(random.Random(seed).choices(_WORDS, k=6 + seed % 25)) for seed in range(100)]


class Cell(NamedTuple):
    route: str
    threads: int
    processes: int


class Turn(NamedTuple):
    seconds: float
    latencies: list[float]

    @property
    def throughput(self) -> float:
        return len(self.latencies) / self.seconds


@contextlib.contextmanager
def _server(variant: Variant, threads: int) -> Iterator[int]:
    """Its port, which accepts connections at once."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        flags = ["--bind", f"fd://{listener.fileno()}", f"--threads={threads}", f"--timeout={_REQUEST_SECONDS}"]
        flags += ["--log-level=error", "--no-control-socket"]
        command = [sys.executable, "-m", "gunicorn", *flags, "benchmarks.programs.embedding_app"]
        port = listener.getsockname()[1]
        with variant.with_variables(HF_HUB_DISABLE_PROGRESS_BARS="1").start(command, pass_fds=[listener.fileno()]):
            listener.close()  # so that a server that fails to start refuses its clients
            yield port


def _ask(port: int, route: str, sentence: str) -> list[float]:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=_REQUEST_SECONDS)) as connection:
        connection.request("POST", f"/{route}", sentence.encode())
        response = connection.getresponse()
        if response.status != http.HTTPStatus.OK:
            raise SystemExit(f"the service answered {response.status}")
        return json.loads(response.read())


def _load(ports: Sequence[int], route: str, seconds: float) -> Turn:
    """Each client sends its next request as soon as it has the last answer."""

    def client(number: int) -> list[float]:
        latencies: list[float] = []
        sentences = itertools.cycle(_SENTENCES[number::_CLIENTS])
        while (sent := time.perf_counter()) < started + seconds:
            _ask(ports[number % len(ports)], route, next(sentences))
            latencies.append(time.perf_counter() - sent)
        return latencies

    time.sleep(_PAUSE_SECONDS)
    started = time.perf_counter()
    with ThreadPoolExecutor(_CLIENTS) as clients:
        latencies = list(itertools.chain(*clients.map(client, range(_CLIENTS))))
    return Turn(time.perf_counter() - started, latencies)


def _p99(turns: Sequence[Turn]) -> float:
    return statistics.quantiles([each for turn in turns for each in turn.latencies], n=100, method="inclusive")[-1]


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks embedding", description=__doc__)
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--seconds", type=float, default=3, help="of load in each turn")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 4], help="that handle requests, in each process")
    parser.add_argument("--routes", nargs="+", choices=_ROUTES, default=_ROUTES)
    parser.add_argument("--processes", type=int, nargs="+", choices=range(1, _CLIENTS + 1), default=[1, 2])
    parser.add_argument(
        "--variants", nargs="+", choices=_VARIANTS, default=list(_VARIANTS), help="the first is the base"
    )
    parser.add_argument("--output", type=Path, default=RESULTS / "embedding.json", help="where the raw samples go")
    options = parser.parse_args(arguments)
    turns: dict[Cell, dict[str, list[Turn]]] = defaultdict(lambda: defaultdict(list))
    answers: dict[str, list[float]] = defaultdict(list)
    for threads in options.threads:
        with contextlib.ExitStack() as stack:
            progress("starting the servers")
            ports = {
                name: [stack.enter_context(_server(_VARIANTS[name], threads)) for _ in range(max(options.processes))]
                for name in options.variants
            }
            for name, route, sentence in itertools.product(ports, options.routes, _SENTENCES[:10]):
                answers[name] += [number for port in ports[name] for number in _ask(port, route, sentence)]
            for route, count in itertools.product(options.routes, options.processes):
                progress(str(cell := Cell(route, threads, count)))
                for name in interleaved(ports, options.rounds):
                    turns[cell][name].append(_load(ports[name][:count], route, options.seconds))
    save_samples(options.output, {str(cell): taken for cell, taken in turns.items()})
    base = options.variants[0]
    print_table(
        [*Cell._fields, "variant", "requests a second", "p99 latency, ms", "requests", f"throughput over {base}"],
        (_row(cell, name, taken[name], taken[base]) for cell, taken in turns.items() for name in options.variants),
    )
    if base != "unspin run" and "unspin run" in answers:
        gap = max(abs(theirs - ours) for theirs, ours in zip(answers[base], answers["unspin run"], strict=True))
        print_target(f"the answers agree with {base}'s", gap < 1e-5, f"the largest difference is {gap:.2g}")


def _row(cell: Cell, name: str, turns: list[Turn], base: list[Turn]) -> list[object]:
    throughputs = [turn.throughput for turn in turns]
    ratio = "" if turns is base else paired_ratio(throughputs, [turn.throughput for turn in base])
    requests = sum(len(turn.latencies) for turn in turns)
    return [*cell, name, f"{statistics.geometric_mean(throughputs):.1f}", f"{1000 * _p99(turns):.0f}", requests, ratio]
