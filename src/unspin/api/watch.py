"""`watch()`."""

import contextlib
import os
import subprocess
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from unspin.api import watcher
from unspin.diagnosis import Diagnosis
from unspin.errors import UnspinError, UnspinWarning
from unspin.observe import machine_record
from unspin.record.model import Record
from unspin.record.storage import decode_record


class Report(Diagnosis):
    """What `watch()` saw: a Diagnosis, which has its findings once the block has ended."""

    def __init__(self) -> None:
        super().__init__(machine_record())
        self.verdict = "Still watching: the report is complete when the block ends."

    def _finish(self, record: Record) -> None:
        super().__init__(record)

    def _give_up(self, reason: str) -> None:
        self.verdict = f"Nothing was watched: {reason}."
        warnings.warn(f"unspin: {self.verdict}", UnspinWarning, stacklevel=4)

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self).rstrip())

    def redacted(self) -> "Report":
        report = Report()
        report._finish(Diagnosis(self.record).redacted().record)
        return report


@contextlib.contextmanager
def watch() -> Iterator[Report]:
    """Watches this process and its children during a `with` block, and judges what their threads did.

    It samples from another process, as `unspin doctor --pid` does, so it changes no pool and needs no native library.
    """
    report = Report()
    try:
        process = _start_watcher()
    except (OSError, UnspinError) as error:
        report._give_up(str(error))
        yield report
        return
    try:
        yield report
    finally:
        try:
            # A byte and not end of file, since workers forked in the block hold the pipe open too.
            data, errors = process.communicate(b"\n")
        finally:
            process.kill()
        if process.returncode == 0:
            report._finish(decode_record(data, "the watcher's record"))
        else:
            report._give_up(_last_line(errors))


def _start_watcher() -> "subprocess.Popen[bytes]":
    if sys.platform != "linux":
        raise UnspinError("watching a process needs Linux")
    # Its own session keeps Ctrl-C from it, so that an interrupted block still gets its report.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", watcher.__name__],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        start_new_session=True,
    )
    if process.stdout is None or process.stdout.readline() != watcher.READY:
        raise UnspinError(_last_line(process.communicate(b"\n")[1]))
    return process


def _last_line(errors: bytes) -> str:
    return os.fsdecode(errors).strip().rpartition("\n")[2] or "the watching process was ended"
