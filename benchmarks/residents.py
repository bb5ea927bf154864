"""Workload processes that stay alive between rounds, since their imports take far longer than a round."""

import contextlib
import json
import math
import os
import select
import signal
import subprocess
import time
from collections.abc import Sequence

import psutil

from benchmarks.workloads import Sample

_REPLY_SECONDS = 300
_SETTLE_SECONDS = 0.02


def reply(process: "subprocess.Popen[str]") -> str:
    assert process.stdout
    if not select.select([process.stdout], [], [], _REPLY_SECONDS)[0]:
        raise SystemExit(f"{process.args!r} hung")
    if not (line := process.stdout.readline()):
        raise SystemExit(f"{process.args!r} ended with status {process.wait()}")
    return line


class Resident:
    """One process of benchmarks/programs/resident.py, or of any program that answers as it does."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process
        self.pid = int(reply(process))  # not that of `unspin run --stats`, which stays as the parent
        self._stopped = False

    def begin(self, limit: float, repeats: int) -> None:
        self._resume()
        print(json.dumps([limit, repeats]), file=self._process.stdin, flush=True)

    def result(self) -> Sample:
        return Sample(*json.loads(reply(self._process)))

    def settle(self) -> None:
        """Keeps idle threads out of the next variant's turn. Waiting for them would take up to 0.2 s a turn."""
        deadline = time.monotonic() + _SETTLE_SECONDS
        while self._has_running_thread():
            if time.monotonic() > deadline:
                os.kill(self.pid, signal.SIGSTOP)
                self._stopped = True
                return
            time.sleep(0.002)

    def finish(self) -> None:
        self._resume()
        self._process.communicate(timeout=_REPLY_SECONDS)

    def _resume(self) -> None:
        if self._stopped:
            os.kill(self.pid, signal.SIGCONT)
            self._stopped = False

    def _has_running_thread(self) -> bool:
        for thread in os.listdir(f"/proc/{self.pid}/task"):
            with contextlib.suppress(psutil.NoSuchProcess):
                if psutil.Process(int(thread)).status() == psutil.STATUS_RUNNING:
                    return True
        return False


def run_together(residents: Sequence[Resident], limit: float = math.inf, repeats: int = 1) -> list[Sample]:
    for resident in residents:
        resident.begin(limit, repeats)
    samples = [resident.result() for resident in residents]
    for resident in residents:
        resident.settle()
    return samples
