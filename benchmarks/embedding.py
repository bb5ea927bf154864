"""A sentence-embedding service behind gunicorn: plain `unspin run` against the better of one thread and stock.

It downloads all-MiniLM-L6-v2 (90 MB) from Hugging Face the first time.
"""

import argparse
import contextlib
import http.client
import itertools
import math
import random
import socket
import statistics
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks import counters
from benchmarks.paired import Ratio, interleaved, paired_ratio, resampled_ratio
from benchmarks.reporting import (
    RESULTS,
    positive,
    print_table,
    print_target,
    print_worst_target,
    progress,
    save_samples,
)
from benchmarks.variants import ONE_THREAD, OURS, STOCK, Variant
from unspin.system.budget import read_budget

_RIVALS = {"stock": STOCK, "one thread": ONE_THREAD}
_VARIANTS = _RIVALS | {"unspin": OURS}
_ROUTES = ("embed", "search")
_CLIENTS = (1, 2, 4, 16)
# For each way to serve, its worker processes and the threads that handle requests in each.
_SERVERS = {"threads": (1, max(_CLIENTS)), "processes": (max(2, read_budget().threads), 1)}
_LIMIT = 1.1
_WARM_UP_SECONDS = 0.4
_REQUEST_SECONDS = 300  # the first waits for the model to load
# For the idle threads of the variant before to fall asleep.
_PAUSE_SECONDS = 0.15
_WORDS = "the a quick model serves short long query about threads waiting cores search report index and of".split()  # noqa: SIM905
_SENTENCES = [" ".join(random.Random(seed).choices(_WORDS, k=6 + seed)) for seed in range(25)]


class Cell(NamedTuple):
    server: str
    route: str
    clients: int

    def __str__(self) -> str:
        return f"{self.server}, {self.route}, {self.clients} client{'s' if self.clients > 1 else ''}"


class Turn(NamedTuple):
    seconds: float
    latencies: list[float]

    @property
    def throughput(self) -> float:
        return len(self.latencies) / self.seconds


class Reply(NamedTuple):
    worker: str
    body: bytes


class Result:
    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        self.turns: dict[str, list[Turn]] = defaultdict(list)
        self.counts: Counter[str] = Counter()
        self.has_stocks_bits = False

    def slowness(self, rival: str) -> Ratio:
        """The rival's throughput over ours."""
        return paired_ratio(*([turn.throughput for turn in self.turns[name]] for name in (rival, "unspin")))

    def lateness(self, rival: str) -> Ratio:
        """Our p99 over the rival's."""
        return resampled_ratio(_p99, self.turns["unspin"], self.turns[rival])


_MEASURES = {"time a request": Result.slowness, "p99": Result.lateness}


@contextlib.contextmanager
def _server(variant: Variant, workers: int, threads: int) -> Iterator[int]:
    """Its port, which accepts connections at once."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        flags = ["--bind", f"fd://{listener.fileno()}", f"--workers={workers}", f"--threads={threads}"]
        flags += [f"--timeout={_REQUEST_SECONDS}", "--log-level=error", "--no-control-socket"]
        command = [sys.executable, "-m", "gunicorn", *flags, "benchmarks.programs.embedding_app"]
        port = listener.getsockname()[1]
        with variant.with_variables(HF_HUB_DISABLE_PROGRESS_BARS="1").start(command, pass_fds=[listener.fileno()]):
            listener.close()  # so that a server that fails to start refuses its clients
            yield port


def _ask(port: int, route: str, sentence: str) -> Reply:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=_REQUEST_SECONDS)) as connection:
        connection.request("POST", f"/{route}", sentence.encode())
        response = connection.getresponse()
        if response.status != http.HTTPStatus.OK:
            raise SystemExit(f"the service answered {response.status}")
        return Reply(response.headers["X-Worker"], response.read())


def _wait_for_workers(port: int, workers: int) -> None:
    # The first request is alone, since it configures the tokenizer.
    seen = {_ask(port, "embed", _SENTENCES[0]).worker}
    deadline = time.monotonic() + _REQUEST_SECONDS
    with ThreadPoolExecutor(workers) as clients:
        while len(seen) < workers:
            if time.monotonic() > deadline:
                raise SystemExit(f"only {len(seen)} of the service's {workers} workers answered")
            time.sleep(_PAUSE_SECONDS)
            seen.update(clients.map(lambda sentence: _ask(port, "embed", sentence).worker, _SENTENCES[:workers]))


def _load(port: int, cell: Cell, seconds: float) -> tuple[Turn, set[tuple[str, bytes]]]:
    """Each client sends its next request as soon as it has the last answer. Also returns the answers, by sentence."""
    sentences = itertools.cycle(random.Random(0).sample(_SENTENCES, len(_SENTENCES)))
    answers = set()

    def client(_: int) -> list[float]:
        latencies: list[float] = []
        while (sent := time.perf_counter()) < started + seconds or not latencies:
            sentence = next(sentences)
            body = _ask(port, cell.route, sentence).body
            latencies.append(time.perf_counter() - sent)
            answers.add((sentence, body))
        return latencies

    time.sleep(_PAUSE_SECONDS)
    started = time.perf_counter()
    with ThreadPoolExecutor(cell.clients) as clients:
        latencies = list(itertools.chain(*clients.map(client, range(cell.clients))))
    return Turn(time.perf_counter() - started, latencies), answers


def _p99(turns: Sequence[Turn]) -> float:
    latencies = sorted(each for turn in turns for each in turn.latencies)
    return latencies[math.ceil(0.99 * len(latencies)) - 1]


def _measure(server: str, options: argparse.Namespace) -> Iterator[Result]:
    workers, threads = _SERVERS[server]
    with contextlib.ExitStack() as stack:
        progress(f"{server}: starting the servers")
        ours = counters.Counters(stack)
        ports = {
            name: stack.enter_context(_server(ours.attach(variant), workers, threads))
            for name, variant in _VARIANTS.items()
        }
        for port in ports.values():
            _wait_for_workers(port, workers)
        stocks = {
            route: {(sentence, _ask(ports["stock"], route, sentence).body) for sentence in _SENTENCES}
            for route in options.routes
        }
        # Fewest clients first: a pool of handlers only grows, and with many teams libgomp shortens its own spin.
        for clients, route in itertools.product(sorted(options.clients), options.routes):
            result = Result(Cell(server, route, clients))
            progress(str(result.cell))
            for port in ports.values():
                _load(port, result.cell, _WARM_UP_SECONDS)
            before, answers = ours.read(), defaultdict(set)
            for name in interleaved(ports, options.rounds):
                turn, given = _load(ports[name], result.cell, options.seconds)
                result.turns[name].append(turn)
                answers[name] |= given
            result.counts = ours.read() - before
            result.has_stocks_bits = answers["unspin"] <= stocks[route] | answers["stock"]
            yield result


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks embedding", description=__doc__)
    parser.add_argument("--servers", nargs="+", choices=_SERVERS, default=_SERVERS)
    parser.add_argument("--routes", nargs="+", choices=_ROUTES, default=_ROUTES)
    parser.add_argument("--clients", nargs="+", type=positive, default=_CLIENTS)
    parser.add_argument("--rounds", type=positive, default=6)
    parser.add_argument("--seconds", type=float, default=1, help="of load in each turn")
    parser.add_argument("--output", type=Path, default=RESULTS / "embedding.json", help="where the raw samples go")
    options = parser.parse_args(arguments)
    results = []
    for server in options.servers:
        for result in _measure(server, options):
            results.append(result)
            save_samples(options.output, {str(one.cell): {**one.turns, "counts": one.counts} for one in results})
    _report(results)


def _to_best(result: Result, measure: str) -> tuple[Ratio, str]:
    return max((_MEASURES[measure](result, rival), rival) for rival in _RIVALS)


def _report(results: Sequence[Result]) -> None:
    print("Each variant's requests a second, and p99 latency in milliseconds over all its turns.")
    print("Ratios are unspin's over the better rival's, with 95% intervals. Below 1, unspin is better.\n")
    print_table(["cell", *_VARIANTS, *_MEASURES, "requests", "bits", *counters.COLUMNS], map(_row, results))
    for measure in _MEASURES:
        ratios = {one.cell: _to_best(one, measure)[0] for one in results}
        print_worst_target(f"{measure}, worst cell over the better of one thread and stock", ratios, _LIMIT)
    differing = [str(one.cell) for one in results if not one.has_stocks_bits]
    print_target("every response has stock's bits", not differing, "; ".join(differing) or f"in {len(results)} cells")
    elsewhere = [str(one.cell) for one in results if one.counts["passed_through"] or not one.counts["regions"]]
    print_target("our runtime ran every region", not elsewhere, "; ".join(elsewhere) or "none passed through")


def _row(result: Result) -> list[object]:
    figures = (
        f"{statistics.geometric_mean(turn.throughput for turn in turns):.1f}, {1000 * _p99(turns):.0f}"
        for turns in map(result.turns.__getitem__, _VARIANTS)
    )
    ratios = ("{} {}".format(*_to_best(result, measure)) for measure in _MEASURES)
    requests = sum(len(turn.latencies) for turn in result.turns["unspin"])
    bits = "equal" if result.has_stocks_bits else "DIFFERENT"
    return [result.cell, *figures, *ratios, requests, bits, *counters.columns(result.counts)]
