"""Runs a job under any settings, and holds each run's results for as long as they are needed."""

import contextlib
import hashlib
import math
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from typing import Literal

import msgspec

from unspin.errors import UnspinError
from unspin.experiments.trial.inspection import CounterInspection, Inspection, ObserverInspection
from unspin.experiments.trial.job import Job
from unspin.experiments.trial.run import Limits, Outcome, Trial
from unspin.experiments.trial.settings import Settings
from unspin.plan.environment import user_environment
from unspin.system.budget import read_budget
from unspin.system.program import starting_environment

# A run counts as hung at this multiple of the first run's time, plus the allowance.
_HANG_FACTOR = 4
_HANG_ALLOWANCE_SECONDS = 20

Look = Literal["teams", "our-runtime"] | None


class Progress:
    """Hears how an experiment is going. This one shows nothing."""

    def announce(self, message: str) -> None:
        pass

    def begin(self, activity: str, seconds_left: float | None) -> None:
        """Called before each run."""

    def tick(self) -> None:
        """Called many times a second during a run."""


def present_environment(environ: Mapping[str, str] | None) -> dict[str, str]:
    if sys.platform == "win32":
        raise UnspinError("verify and tune need Linux or macOS; on Windows, run them under WSL")
    return user_environment(starting_environment() if environ is None else environ)


class Runner:
    """A run with a `label` stays in `folder`, and a runner that finds it there does not repeat it."""

    def __init__(self, job: Job, environ: Mapping[str, str], folder: str, progress: Progress) -> None:
        self.job, self.environ, self.progress = job, environ, progress
        self.budget = read_budget(environ=environ)
        self.deadline = math.inf
        self.runs = 0
        self.recalled_runs = 0
        self.planned_runs = 0
        self._folder = folder
        self._first_elapsed: float | None = None
        self._durations: list[float] = []

    def kept_run(self, settings: Settings, label: str, look: Look = None) -> Outcome:
        folder = os.path.join(self._folder, hashlib.sha256(msgspec.json.encode((ascii(settings), label))).hexdigest())
        record = os.path.join(folder, "outcome")
        try:
            with open(record, "rb") as file:
                outcome = msgspec.msgpack.decode(file.read(), type=Outcome)
            self._learn(outcome)
        except (OSError, msgspec.DecodeError):
            os.makedirs(folder, exist_ok=True)
            outcome = self._run(settings, folder, look, math.inf)
            with contextlib.suppress(UnicodeError), open(record, "wb") as file:
                file.write(msgspec.msgpack.encode(outcome))
        return outcome

    @contextlib.contextmanager
    def passing_run(self, settings: Settings, look: Look = None, cut: float = math.inf) -> Iterator[Outcome]:
        """A run whose results are removed when the block ends."""
        folder = tempfile.mkdtemp(dir=self._folder)
        try:
            yield self._run(settings, folder, look, cut)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _run(self, settings: Settings, folder: str, look: Look, cut: float) -> Outcome:
        job = self.job
        jobs = [job.for_copy(copy, settings.params) for copy in range(job.copies)]
        invocations = [settings.invocation(each.command, self.environ, job.stdin) for each in jobs]
        typical = sum(self._durations) / len(self._durations) if self._durations else None
        left = typical and min(typical * max(1, self.planned_runs - self.runs), self.deadline - time.monotonic())
        self.progress.begin(settings.describe(), left)
        with self._inspection(look) as inspection:
            trial = Trial(jobs, self.environ, Limits(self._hang_seconds(), cut, self.deadline), self.progress.tick)
            outcome = trial.run(invocations, inspection, folder)
        self._learn(outcome)
        return outcome

    def _learn(self, outcome: Outcome) -> None:
        self.runs += 1
        if outcome.ending != "hung":
            self._durations.append(outcome.elapsed)
        if self._first_elapsed is None and outcome.ending == "finished":
            # One thread may need as long as all of them did together.
            self._first_elapsed = max(outcome.elapsed, outcome.cpu_seconds)

    def _hang_seconds(self) -> float:
        if self.job.timeout:
            return self.job.timeout
        return math.inf if self._first_elapsed is None else _HANG_FACTOR * self._first_elapsed + _HANG_ALLOWANCE_SECONDS

    def _inspection(self, look: Look) -> contextlib.AbstractContextManager[Inspection]:
        if look is None:
            return contextlib.nullcontext(Inspection())
        return contextlib.closing(ObserverInspection() if look == "teams" else CounterInspection())
