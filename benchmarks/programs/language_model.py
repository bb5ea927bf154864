"""language_model ENGINE PREFIX MODEL THREADS: serves the model on loopback, and times tokens for each line on stdin.

ENGINE is llama.cpp or ollama, and PREFIX is where it is installed.
"""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.programs.answering import answer
from benchmarks.workloads import Job, Sample, Tick, measure

TOKENS = 24
_PROMPT = "Once upon a time"
_CONTEXT = 256
_START_SECONDS = 120


class Server:
    """It has no host to reach but this one: the model is a local file, and Ollama's cloud is off."""

    def __init__(self, engine: str, prefix: str, model: str, threads: int) -> None:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self._port = listener.getsockname()[1]
        home = Path(model).with_suffix(".ollama")
        home.mkdir(exist_ok=True)
        self._variables = os.environ | {
            "HOME": str(home),
            "OLLAMA_HOST": f"127.0.0.1:{self._port}",
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_NOPRUNE": "1",
        }
        self._request: dict[str, Any] = {"prompt": _PROMPT, "stream": True}
        if engine == "ollama":
            self._start(f"{prefix}/bin/ollama", "serve", ready="/api/version")
            self._import_into_ollama(f"{prefix}/bin/ollama", model, home / "Modelfile")
            options = {"temperature": 0, "num_predict": TOKENS, "num_thread": threads, "num_ctx": _CONTEXT}
            self._path, self._key = "/api/generate", "response"
            self._request |= {"model": "local", "raw": True, "keep_alive": -1, "options": options}
        else:
            flags = ["-m", model, "-t", threads, "-c", _CONTEXT, "--host", "127.0.0.1", "--port", self._port]
            self._start(f"{prefix}/bin/llama-server", *flags, "--offline", "--no-warmup", ready="/health")
            self._path, self._key = "/completion", "content"
            self._request |= {"temperature": 0, "n_predict": TOKENS}

    def _start(self, *command: object, ready: str) -> None:
        quiet = subprocess.DEVNULL
        self._process = psutil.Popen(
            list(map(str, command)), env=self._variables, stdin=quiet, stdout=quiet, stderr=quiet
        )
        deadline = time.monotonic() + _START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(ConnectionError), self._ask("GET", ready) as response:
                if response.status == http.HTTPStatus.OK:
                    return
            time.sleep(0.2)
        raise SystemExit(f"{command[0]} did not start")

    def _import_into_ollama(self, ollama: str, model: str, recipe: Path) -> None:
        if not recipe.exists():
            draft = recipe.with_suffix(f".{os.getpid()}")
            draft.write_text(f"FROM {model}\n")
            command = [ollama, "create", "local", "--file", draft]
            subprocess.run(command, env=self._variables, capture_output=True, check=True)
            draft.rename(recipe)

    @contextlib.contextmanager
    def _ask(self, method: str, path: str, body: str | None = None) -> Iterator[http.client.HTTPResponse]:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port)) as connection:
            connection.request(method, path, body)
            yield connection.getresponse()

    def generate(self, tick: Tick) -> Any:
        pieces = []
        with self._ask("POST", self._path, json.dumps(self._request)) as response:
            for line in filter(bytes.strip, response):
                message = json.loads(line.removeprefix(b"data: "))
                if "error" in message:
                    raise SystemExit(f"the server failed: {message['error']}")
                pieces.append(message[self._key])
                tick()
        return np.array(pieces)

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()

    def cpu_seconds(self) -> float:
        seconds = 0.0
        for process in self._process, *self._process.children():
            with contextlib.suppress(psutil.NoSuchProcess):  # Ollama starts some only to look for GPUs
                seconds += sum(process.cpu_times()[:2])
        return seconds

    def settle(self) -> None:
        """Keeps its idle spin, and the rest of a request that was cut short, out of the next turn."""
        before = -1.0
        while before != (before := self.cpu_seconds()):
            time.sleep(0.04)


def main(engine: str, prefix: str, model: str, threads: str) -> None:
    server = Server(engine, prefix, model, int(threads))
    job = Job(server.generate, TOKENS)

    def run(limit: float, repeats: int) -> Sample:
        start = server.cpu_seconds()
        sample = measure(job, limit, repeats)
        server.settle()
        return sample._replace(cpu=server.cpu_seconds() - start)

    try:
        run(1, 1)  # Ollama loads the model at the first request
        answer(run)
    finally:
        server.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
