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
from unspin.experiments.trial.inspection import CounterInspection, Inspection, LibraryInspection, ObserverInspection
from unspin.experiments.trial.job import Job
from unspin.experiments.trial.run import Limits, Outcome, Trial
from unspin.experiments.trial.settings import Settings
from unspin.plan.environment import user_environment
from unspin.system.budget import read_budget
from unspin.system.program import starting_environment
from unspin.words import rough_duration

# A run counts as hung at this multiple of the first run's time, plus the allowance.
_HANG_FACTOR = 4
_HANG_ALLOWANCE_SECONDS = 20
# Imports are worth a hint from this many seconds, and this part of a run.
_LONG_IMPORT_SECONDS = 0.5
_LONG_IMPORT_PART = 0.2

Look = Literal["libraries", "teams", "our-runtime"] | None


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
        raise UnspinError("compare, verify and tune need Linux or macOS; on Windows, run them under WSL")
    return user_environment(starting_environment() if environ is None else environ)


def deadline_after(started: float, time_limit: float | None) -> float:
    if time_limit is not None and not time_limit > 0:
        raise UnspinError(f"--time-limit takes a number of seconds above 0, not {time_limit}")
    return started + (time_limit or math.inf)


class Runner:
    """A run with a `label` stays in `folder`, and a runner that finds it there does not repeat it."""

    def __init__(self, job: Job, environ: Mapping[str, str], folder: str, progress: Progress) -> None:
        self.job, self.environ, self.progress = job, environ, progress
        self.budget = read_budget(environ=environ)
        self.deadline = math.inf
        self.runs = 0
        self.recalled_runs = 0
        self.planned_runs = 0
        self.longest_seconds = 0.0  # of the whole experiment, where an unclear answer makes it go on
        self.import_seconds: float | None = None  # of the first run, where they are much of what is measured
        self._started = time.monotonic()
        self._folder = folder
        self._first_elapsed: float | None = None
        self._durations: list[float] = []
        self._has_estimated = False
        self._kept: dict[str, Outcome] = {}

    def kept_run(
        self, settings: Settings, label: str, look: Look = None, cut: float = math.inf, patience: float | None = None
    ) -> Outcome:
        """With `patience`, a run is not held to the time of others, and may show no life for that many seconds."""
        folder = os.path.join(self._folder, hashlib.sha256(msgspec.json.encode((ascii(settings), label))).hexdigest())
        if folder in self._kept:
            return self._kept[folder]
        record = os.path.join(folder, "outcome")
        try:
            with open(record, "rb") as file:
                outcome = msgspec.msgpack.decode(file.read(), type=Outcome)
            self._learn(outcome)
        except (OSError, msgspec.DecodeError):
            os.makedirs(folder, exist_ok=True)
            outcome = self._run(settings, folder, look, cut, patience)
            with contextlib.suppress(UnicodeError), open(record, "wb") as file:
                file.write(msgspec.msgpack.encode(outcome))
        self._kept[folder] = outcome
        return outcome

    def forget(self, outcome: Outcome) -> None:
        """So that a kept run is made again."""
        for folder in [folder for folder, kept in self._kept.items() if kept is outcome]:
            del self._kept[folder]
            shutil.rmtree(folder, ignore_errors=True)

    @contextlib.contextmanager
    def passing_run(self, settings: Settings, look: Look = None, cut: float = math.inf) -> Iterator[Outcome]:
        """A run whose results are removed when the block ends."""
        folder = tempfile.mkdtemp(dir=self._folder)
        try:
            yield self._run(settings, folder, look, cut)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _run(self, settings: Settings, folder: str, look: Look, cut: float, patience: float | None = None) -> Outcome:
        job = self.job
        jobs = [job.for_copy(copy, settings.params) for copy in range(job.copies)]
        invocations = [settings.invocation(each.command, self.environ, job.stdin) for each in jobs]
        left = self._seconds_left()
        if left is not None and not self._has_estimated:
            self._has_estimated = True
            self._announce_estimate(left)
        self.progress.begin(settings.describe(), left)
        limits = Limits(self._hang_seconds(), cut, self.deadline)
        if patience and not job.timeout:
            limits = Limits(math.inf, cut, self.deadline, math.inf if job.duration else patience)
        with self._inspection(look) as inspection:
            trial = Trial(jobs, self.environ, limits, self.progress.tick)
            outcome = trial.run(invocations, inspection, folder)
        self._learn(outcome)
        if patience and outcome.ending == "finished":
            self._first_elapsed = max(self._first_elapsed or 0, outcome.elapsed, outcome.cpu_seconds)
        return outcome

    def _seconds_left(self) -> float | None:
        if not self._durations:
            return None
        typical = sum(self._durations) / len(self._durations)
        return min(typical * max(1, self.planned_runs - self.runs), self.deadline - time.monotonic())

    def _announce_estimate(self, seconds_left: float) -> None:
        seconds = max(1, time.monotonic() - self._started + seconds_left)
        total = f"about {rough_duration(seconds)} in all"
        if self.longest_seconds > 1.5 * seconds:
            total += f", or up to {rough_duration(self.longest_seconds)} if the difference is small"
        self.progress.announce(f"the first run took {self._durations[0]:.1f} s, so expect {total}")
        if self.import_seconds:
            self.progress.announce(f"imports took {self.import_seconds:.1f} s or more: see --ready and --until")

    def _learn(self, outcome: Outcome) -> None:
        self.runs += 1
        if outcome.ending not in ("hung", "stalled"):
            self._durations.append(outcome.elapsed)
        if self._first_elapsed is None and outcome.ending == "finished":
            # One thread may need as long as all of them did together.
            self._first_elapsed = max(outcome.elapsed, outcome.cpu_seconds)
            if self.job.until and not outcome.was_cut_off:
                self.progress.announce("no line matched --until, so the run went on to its end")
            imports, are_measured = outcome.findings.import_seconds, not (self.job.ready or self.job.metrics)
            if are_measured and imports >= max(_LONG_IMPORT_SECONDS, _LONG_IMPORT_PART * outcome.elapsed):
                self.import_seconds = imports

    def _hang_seconds(self) -> float:
        if self.job.timeout:
            return self.job.timeout
        return math.inf if self._first_elapsed is None else _HANG_FACTOR * self._first_elapsed + _HANG_ALLOWANCE_SECONDS

    def _inspection(self, look: Look) -> contextlib.AbstractContextManager[Inspection]:
        if look is None or look == "libraries":
            return contextlib.nullcontext(LibraryInspection() if look else Inspection())
        return contextlib.closing(ObserverInspection() if look == "teams" else CounterInspection())
