"""One run of a job, from `--prepare` to the end of its last process."""

import math
import re
import selectors
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

import msgspec

from unspin.errors import UnspinError
from unspin.experiments.results.model import Results
from unspin.experiments.trial import checked_files
from unspin.experiments.trial.inspection import Findings, Inspection
from unspin.experiments.trial.instance import Instance, describe_exit, last_lines
from unspin.experiments.trial.job import Job
from unspin.experiments.trial.stall import StallWatch
from unspin.experiments.trial.stream import Stream
from unspin.system.subreaper import Child, Invocation
from unspin.system.supervisor import GRACE_SECONDS

_TICK_SECONDS = 0.05
_READY_SECONDS = 600.0
_PATIENCE = 5
_FIGURE = re.compile(r"[-+]?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d*)?(?:[eE][-+]?\d+)?(?!,?\d)")

# "hung" passed the timeout, and "cut" the shorter limit of a run that could no longer win.
# "stalled" showed no life, where no timeout is known.
Ending = Literal["finished", "failed", "hung", "stalled", "cut", "unusable"]


class Outcome(msgspec.Struct):
    ending: Ending
    problem: str = ""  # for any ending but "finished"
    last_words: str = ""
    elapsed: float = 0.0  # from the start of the command
    seconds: float = 0.0  # the measured part, which begins at --ready
    cpu_seconds: float = 0.0
    lines: int = 0
    seconds_per_line: float | None = None
    was_cut_off: bool = False  # by --until or --duration
    metrics: list[list[float]] = []  # for each pattern, the figure of each copy that printed one
    results: Results = {}
    findings: Findings = msgspec.field(default_factory=Findings)
    started: float = math.inf  # in seconds since 1970


class Limits(NamedTuple):
    hang: float = math.inf  # seconds from the start, as is the next
    cut: float = math.inf
    deadline: float = math.inf  # on the monotonic clock
    patience: float = math.inf  # seconds without a sign of life


class OutOfTimeError(Exception):
    """The time for the whole experiment has run out."""


class Trial:
    """`jobs` and `invocations` have one entry for each copy. `tick` is called many times a second."""

    def __init__(self, jobs: Sequence[Job], environ: Mapping[str, str], limits: Limits, tick: Callable[[], None]):
        self._jobs, self._environ, self._limits, self._tick = jobs, environ, limits, tick

    def run(self, invocations: Sequence[Invocation], inspection: Inspection, folder: str) -> Outcome:
        started = time.time()
        with selectors.DefaultSelector() as self._selector:
            for line in dict.fromkeys(job.prepare for job in self._jobs if job.prepare):
                self._prepare(line)
            patterns = list(dict.fromkeys(pattern for job in self._jobs for pattern in job.check_files))
            before = checked_files.stamps(patterns)
            instances: list[Instance] = []
            try:
                for job, invocation in zip(self._jobs, invocations, strict=True):
                    instances.append(Instance(job, inspection.adapt(invocation), self._environ, self._selector))
                outcome = self._supervise(instances, inspection)
            finally:
                self._stop(instances)
        outcome.findings, outcome.started = inspection.findings(), started
        if outcome.ending == "finished":
            try:
                outcome.results = self._results(instances, folder)
                # A file is written without regard to --until, so it too may have been cut anywhere.
                outcome.results |= checked_files.collect(patterns, before, folder, outcome.was_cut_off)
            except checked_files.UnusableFileError as error:
                outcome.ending, outcome.problem = "unusable", str(error)
        return outcome

    def _pump(self) -> None:
        for key, _ in self._selector.select(_TICK_SECONDS):
            key.data.read(key.fd)
        self._tick()

    def _check_deadline(self) -> None:
        if time.monotonic() > self._limits.deadline:
            raise OutOfTimeError

    def _prepare(self, line: str) -> None:
        output = Stream(Job([line]), is_measured=False)
        child = Child(Invocation.of_shell(line, self._environ), self._selector, output.feed, output.feed, False)
        try:
            while child.ended is None:
                self._pump()
                self._check_deadline()
        finally:
            # It may have restarted a service on purpose.
            child.finish(leave_running=child.ended is not None)
        if child.exit_code:
            raise UnspinError(f"the --prepare command {describe_exit(child.exit_code)}\n{last_lines(output.recent)}")

    def _supervise(self, instances: list[Instance], inspection: Inspection) -> Outcome:
        started = time.monotonic()
        watch = StallWatch(self._limits.patience) if self._limits.patience < math.inf else None
        while not all(instance.is_done for instance in instances):
            self._pump()
            self._check_deadline()
            inspection.sample([instance.program for instance in instances if not instance.is_done])
            for instance in instances:
                instance.advance()
            elapsed = time.monotonic() - started
            for instance in instances:
                if instance.failure:
                    return Outcome("failed", instance.failure, instance.last_words(), elapsed)
                if not instance.is_done and (overrun := self._overrun(instance, elapsed)):
                    return Outcome(*overrun, instance.last_words(), elapsed)
            if watch and (stall := watch.stall(instances)):
                return Outcome("stalled", stall, instances[0].last_words(), elapsed)
        paces = [pace for instance in instances if (pace := instance.seconds_per_line)]
        return Outcome(
            "finished",
            last_words=instances[0].last_output(),
            elapsed=time.monotonic() - started,
            seconds=max(instance.ended for instance in instances) - min(instance.began for instance in instances),
            cpu_seconds=sum(instance.cpu_seconds for instance in instances),
            lines=sum(instance.line_count for instance in instances),
            seconds_per_line=1 / sum(1 / pace for pace in paces) if paces else None,
            was_cut_off=any(instance.was_cut_off for instance in instances),
            metrics=[
                [float(figure[0].replace(",", "")) for each in instances if (figure := _figure(each.metric(index)))]
                for index in range(len(self._jobs[0].metrics))
            ],
        )

    def _overrun(self, instance: Instance, elapsed: float) -> tuple[Ending, str] | None:
        hang = self._limits.hang
        if not instance.is_ready and elapsed > (limit := _READY_SECONDS if hang == math.inf else hang):
            return "hung", f"the command printed no --ready line in {limit:.3g} s"
        # Threads that spin on a busy machine can be many times slower, and a run that still prints is not hung.
        is_working = not self._jobs[0].timeout and instance.silent_seconds < hang / 2 and elapsed < _PATIENCE * hang
        if elapsed > hang and not is_working:
            return "hung", f"the command had not finished after {elapsed:.3g} s"
        return ("cut", f"stopped after {elapsed:.3g} s") if elapsed > self._limits.cut else None

    def _stop(self, instances: list[Instance]) -> None:
        children = [child for instance in instances for child in instance.children]
        try:
            # Only a run that is stopped as planned gets time to write its files and to free its port.
            if all(instance.is_done for instance in instances):
                deadline = time.monotonic() + GRACE_SECONDS
                while not all(child.is_gone for child in children) and time.monotonic() < deadline:
                    self._pump()
        finally:
            for child in children:
                child.finish()

    def _results(self, instances: list[Instance], folder: str) -> Results:
        if self._jobs[0].checks and not any(instance.matched_a_check for instance in instances):
            raise checked_files.UnusableFileError("--check matched nothing in the output, so it would go unchecked")
        results: Results = {}
        for number, instance in enumerate(instances):
            results |= instance.results(folder, f" of copy {number}" if len(instances) > 1 else "")
        return results


def _figure(text: str | None) -> re.Match[str] | None:
    """The last number, so that a pattern needs no group. A decimal comma is refused rather than misread."""
    if text is None or re.search(r"\d,(?!\d{3}(?!\d))\d", text):
        return None
    return [None, *_FIGURE.finditer(text)][-1]
