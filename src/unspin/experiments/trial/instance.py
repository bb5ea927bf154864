"""One copy of the command during a run: the program, and its client if it is a server."""

import selectors
import time
from collections.abc import Mapping

from unspin.experiments.results.model import Results
from unspin.experiments.results.tokens import as_shown
from unspin.experiments.trial.job import Job
from unspin.experiments.trial.stream import Stream
from unspin.system.subreaper import Child, Invocation
from unspin.system.supervisor import signal_name

_SHOWN_LINES = 12


class Instance:
    def __init__(
        self, job: Job, invocation: Invocation, client_environ: Mapping[str, str], selector: selectors.BaseSelector
    ) -> None:
        self._job, self._client_environ, self._selector = job, client_environ, selector
        self.children: list[Child] = []
        self._streams: list[Stream] = []
        self.program = self._start(invocation, is_measured=not job.load, line_by_line=bool(job.ready))
        self.is_ready = not job.ready
        self.is_done = False
        self.failure: str | None = None
        self.was_cut_off = False
        self._ready_at: float | None = None
        self._cpu_before = 0.0
        self._lines_before = 0
        self.ended = 0.0
        self.cpu_seconds = 0.0

    def _start(self, invocation: Invocation, is_measured: bool, line_by_line: bool = False) -> Child:
        job = self._job
        self._stdout = Stream(job, is_measured, is_kept=is_measured and job.compares_stdout)
        self._stderr = Stream(job, is_measured)
        self._streams += [self._stdout, self._stderr]
        line_by_line |= is_measured and bool(job.until or job.duration)
        self.children.append(Child(invocation, self._selector, self._stdout.feed, self._stderr.feed, line_by_line))
        return self.children[-1]

    @property
    def began(self) -> float:
        """When the measured part began."""
        return self._ready_at if self._ready_at and not self._job.load else self.children[-1].started

    def metric(self, index: int) -> str | None:
        streams = (self._stdout, self._stderr, *self._streams)
        return next((stream.metrics[index] for stream in streams if index in stream.metrics), None)

    @property
    def seconds_per_line(self) -> float | None:
        lines = self.line_count
        return (max(self._stdout.last_line_at, self._stderr.last_line_at) - self.began) / lines if lines else None

    @property
    def silent_seconds(self) -> float:
        return time.monotonic() - max(self._stdout.last_heard_at, self._stderr.last_heard_at)

    @property
    def line_count(self) -> int:
        return self._stdout.line_count + self._stderr.line_count - self._lines_before

    def advance(self) -> None:
        """Acts on what has been read so far."""
        if self.is_done:
            return
        measured = self.children[-1]
        if measured.ended is not None:
            measured.finish()  # its last output may hold the line that we wait for
        if not self.is_ready and (ready_at := self._stdout.ready_at or self._stderr.ready_at):
            self._become_ready(ready_at)
            measured = self.children[-1]
        if reached := self._stdout.until_at or self._stderr.until_at:
            self._end(reached, is_cut_off=True)
        elif self.program.ended is not None and (not self.is_ready or self.program is not measured):
            when = "before the --load command finished" if self.is_ready else "before it printed a --ready line"
            self.failure = f"the command {describe_exit(self.program.exit_code)} {when}"
            self._end(self.program.ended)
        elif measured.ended is not None:
            if measured.exit_code:
                self.failure = f"the {'--load ' if self._job.load else ''}command {describe_exit(measured.exit_code)}"
            self._end(measured.ended)
        elif self.is_ready and self._job.duration and time.monotonic() - self.began >= self._job.duration:
            self._end(time.monotonic(), is_cut_off=True)

    def _become_ready(self, ready_at: float) -> None:
        self.is_ready, self._ready_at = True, ready_at
        self._cpu_before = self.program.tree.cpu_seconds() if self.program.ended is None else 0
        if self._job.load:
            self._start(Invocation.of_shell(self._job.load, self._client_environ), is_measured=True)
        else:
            self._lines_before = self.line_count

    def _end(self, ended: float, is_cut_off: bool = False) -> None:
        self.is_done, self.ended, self.was_cut_off = True, ended, is_cut_off
        program = self.program
        used = program.tree.cpu_seconds() if program.ended is None else program.cpu_seconds
        self.cpu_seconds = used - self._cpu_before
        for stream in self._streams:
            stream.close(is_complete=not is_cut_off)
        for child in self.children:
            if not child.is_gone:
                child.tree.terminate()

    def results(self, folder: str, suffix: str) -> Results:
        results: Results = {}
        for name, stream in (("standard output", self._stdout), ("standard error", self._stderr)):
            open_ended = self.was_cut_off and stream.until_at is None
            if stream.output:
                results |= stream.output.save(f"{name}{suffix}", "log", folder, open_ended)
            if self._job.checks:
                results |= stream.matches.save(f"--check in {name}{suffix}", "matches", folder, open_ended)
        for index, stream in enumerate(self._streams):
            name = ("standard output", "standard error")[index % 2]
            owner = "the server's " if self._job.load and index < 2 else ""
            results |= stream.nans.save(f"{owner}{name}{suffix}", self.was_cut_off or bool(owner))
        return results

    @property
    def matched_a_check(self) -> bool:
        return not (self._stdout.matches.is_empty and self._stderr.matches.is_empty)

    def last_output(self) -> str:
        return last_lines(self._stdout.recent.strip() or self._stderr.recent)

    def last_words(self) -> str:
        """The end of what the process that failed wrote."""
        is_server_failure = self.failure and not self.failure.startswith("the --load")
        stdout, stderr = self._streams[:2] if is_server_failure else self._streams[-2:]
        return last_lines(stderr.recent.strip() or stdout.recent)


def last_lines(output: bytes) -> str:
    lines = map(as_shown, output.decode(errors="backslashreplace").split("\n"))
    return "\n".join([line for line in lines if line][-_SHOWN_LINES:])


def describe_exit(code: int | None) -> str:
    if code is None or code >= 0:
        return f"exited with status {code}"
    return f"was killed by {signal_name(-code)}"
