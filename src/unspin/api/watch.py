"""`watch()`."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from unspin.api import watcher
from unspin.diagnosis import Diagnosis
from unspin.errors import UnspinWarning
from unspin.observe import machine_record
from unspin.record.model import Record
from unspin.record.storage import decode_record


class Report(Diagnosis):
    """What `watch()` saw: a Diagnosis, which has its findings once the block has ended."""

    def __init__(self) -> None:
        super().__init__(machine_record())
        self.verdict = "Still watching: the report is complete when the block ends."
        self.outcome = "inconclusive"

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
    environ = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    outcome, exception = watcher.Outcome(), ""
    try:
        with watcher.watched(sys.executable, environ) as outcome:
            if outcome.failure:
                report._give_up(outcome.failure)
                outcome.failure = ""
            yield report
    except BaseException as error:
        if not (isinstance(error, SystemExit) and error.code in (None, 0)):
            exception = next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins")
        raise
    finally:
        if outcome.data is not None:
            record = decode_record(outcome.data, "the watcher's record")
            if record.run:
                record.run.exception = exception
            report._finish(record)
        elif outcome.failure:
            report._give_up(outcome.failure)
