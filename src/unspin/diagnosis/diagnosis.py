"""The doctor: one record, judged."""

import math
import os
import shlex
from collections.abc import Sequence
from typing import Any, Self

import msgspec

from unspin.diagnosis import subjects
from unspin.diagnosis.diagnosis_view import describe_diagnosis
from unspin.errors import UnspinError
from unspin.record.model import Record
from unspin.record.redaction import HIDDEN, redact_record
from unspin.record.storage import load_record, save_record
from unspin.report.document import Document
from unspin.report.result import Result
from unspin.rules import judge, outcome, verdict
from unspin.rules._shared.rule import Finding, Severity, at_least
from unspin.rules._shared.verdict import Outcome

StrPath = str | os.PathLike[str]
_LONGEST_IN_A_FIX = 160


class Diagnosis(Result):
    """A record with its findings, the worst first. Print it, or show it in a notebook."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.findings: list[Finding] = [_with_command(finding, record) for finding in judge(record)]
        self.verdict: str = verdict(record, self.findings)
        self.outcome: Outcome = outcome(record, self.findings)

    def __repr__(self) -> str:
        return f"<Diagnosis: {self.verdict}>"

    def has(self, level: Severity = "warning") -> bool:
        """Whether any finding is at least this severe."""
        return any(at_least(finding.severity, level) for finding in self.findings)

    def save(self, path: StrPath) -> None:
        save_record(self.record, path)

    def redacted(self) -> Self:
        return type(self)(redact_record(self.record))

    def to_dict(self) -> dict[str, Any]:
        findings, record = msgspec.to_builtins(self.findings), msgspec.to_builtins(self.record)
        return {"verdict": self.verdict, "outcome": self.outcome, "findings": findings, "record": record}

    def to_document(self) -> Document:
        return describe_diagnosis(self.record, self.findings, self.verdict, self.outcome)


def _with_command(finding: Finding, record: Record) -> Finding:
    """Completes a fix with the command that was watched, unless redaction cut it or it would not paste as a line."""
    command = record.run.command if record.run and record.kind == "command" else []
    line = shlex.join(command)
    if not command or command[-1] in ("...", HIDDEN) or not line.isprintable() or len(line) > _LONGEST_IN_A_FIX:
        return finding
    return msgspec.structs.replace(finding, fix=finding.fix.replace("YOUR_COMMAND", line))


def doctor(
    command: Sequence[StrPath] | None = None,
    *,
    python: StrPath | None = None,
    site_packages: StrPath | None = None,
    pid: int | None = None,
    record: Record | StrPath | None = None,
    duration: float | None = None,
    ready: str | None = None,
    load: str | None = None,
    timeout: float | None = None,
) -> Diagnosis:
    """Finds the threading faults of one subject, by default the environment of the `python` on PATH.

    `command` is run and `pid` is watched, for at most `duration` seconds. `python` and `site_packages` are scanned
    without importing anything. `record` is judged again. Raises UnspinError where that cannot be done.

    A command is measured from its first line that matches `ready`, and until the shell line `load` has then run.
    `timeout` limits all of that.
    """
    named = {"a command": command, "--python": python, "--site-packages": site_packages, "--pid": pid}
    given = [name for name, value in (named | {"--record": record}).items() if value is not None]
    if len(given) > 1:
        raise UnspinError(f"the doctor looks at one thing at a time, but got {' and '.join(given)}")
    check_duration(duration, command is not None or pid is not None, "a command or --pid")
    check_duration(timeout, command is not None, "a command", "--timeout")
    if command is None and (ready, load) != (None, None):
        raise UnspinError("--ready and --load need a command")
    if command is not None:
        if isinstance(command, str) or not command:
            raise UnspinError('a command is a list of words, such as ["python", "train.py"]')
        words = [os.fspath(word) for word in command]
        return Diagnosis(subjects.command_record(words, duration, ready=ready, load=load, timeout=timeout))
    if pid is not None:
        return Diagnosis(subjects.pid_record(pid, duration))
    if record is not None:
        return Diagnosis(record if isinstance(record, Record) else load_record(record))
    places = (None if place is None else os.fspath(place) for place in (python, site_packages))
    return Diagnosis(subjects.environment_record(*places))


def check_duration(duration: float | None, applies: bool, subject: str, flag: str = "--duration") -> None:
    if duration is None:
        return
    if not applies:
        raise UnspinError(f"{flag} needs {subject}")
    if not (math.isfinite(duration) and duration > 0):
        raise UnspinError(f"{flag} takes a number of seconds above 0, not {duration:g}")
