"""The diff: two or more records, side by side."""

import os
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import msgspec

from unspin.diagnosis import subjects
from unspin.diagnosis.comparison_view import describe_comparison
from unspin.diagnosis.diagnosis import Diagnosis, StrPath, check_duration
from unspin.diagnosis.differences import Difference, find_differences, find_outliers, finished_times, slow_sides
from unspin.errors import UnspinError
from unspin.record.model import Record
from unspin.record.storage import load_record
from unspin.report.document import Document
from unspin.report.result import Result
from unspin.words import listed

MAX_RECORDS = 4096
Source = Record | Diagnosis | StrPath
_PROGRAM_STARTS = (b"\x7fELF", b"#!", b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


class Comparison(Result):
    """`differences` has the most likely cause first. Among three or more, `outliers` names those that stand out."""

    def __init__(self, sides: Mapping[str, Diagnosis], origins: Mapping[str, str] | None = None) -> None:
        self.sides = dict(sides)
        self.origins = dict(origins or {})
        self.differences: list[Difference] = find_differences(sides)
        self.outliers: list[str] = find_outliers(sides, self.differences)
        self.verdict: str = " ".join(self._pair_verdict() if len(sides) == 2 else self._crowd_verdict())

    def __repr__(self) -> str:
        return f"<Comparison: {self.verdict}>"

    def redacted(self) -> Self:
        labels = ["A", "B"] if len(self.sides) == 2 else [f"node {n + 1}" for n in range(len(self.sides))]
        return type(self)({label: side.redacted() for label, side in zip(labels, self.sides.values(), strict=True)})

    def to_dict(self) -> dict[str, Any]:
        sides = [
            {"label": label, "origin": self.origins.get(label), "run": msgspec.to_builtins(side.record.run)}
            for label, side in self.sides.items()
        ]
        return {
            "verdict": self.verdict,
            "differences": [difference._asdict() for difference in self.differences],
            "outliers": self.outliers,
            "sides": sides,
            "findings": [
                {"side": label, **msgspec.to_builtins(finding)}
                for label, side in self.sides.items()
                for finding in side.findings
            ],
        }

    def to_document(self) -> Document:
        return describe_comparison(self.sides, self.origins, self.differences, self.outliers, self.verdict)

    def _pair_verdict(self) -> Iterator[str]:
        times, slow = finished_times(self.sides), slow_sides(self.sides)
        for label, ratio in slow.items():
            yield f"{label} took {ratio:.1f} times as long, in one run of each."
        if len(times) == 2 and not slow:
            yield "Both took about as long."
        if len(times) < 2 and all(side.record.kind == "command" for side in self.sides.values()):
            yield f"{' and '.join(label for label in self.sides if label not in times)} did not finish successfully."
        if not self.differences:
            yield "Nothing that affects threading differs."
        elif (first := self.differences[0]).likely:
            values = "; ".join(f"{value} in {label}" for label, value in first.values.items())
            yield f"{'Most likely cause' if slow else 'Most likely to matter'}: {first.name} ({values})."
        else:
            yield "The differences are unlikely to affect threading."

    def _crowd_verdict(self) -> Iterator[str]:
        if not self.outliers:
            if self.differences:
                yield f"No one record stands out, but the {len(self.sides)} disagree on {self.differences[0].name}."
            else:
                yield f"All {len(self.sides)} records agree in everything that affects threading."
            return
        label, *others = self.outliers
        if first := next((found for found in self.differences if label in found.unusual), None):
            yield f"{label} differs: {first.name} is {first.values[label]}, where most have {first.usual}."
        if ratio := slow_sides(self.sides).get(label):
            unexplained = "" if first else ", though its threading set-up is the usual one"
            yield f"{'It' if first else label} took {ratio:.1f} times as long as usual{unexplained}."
        if others:
            yield f"Also unusual: {listed(others, 5)}."


def diff(
    *sources: Source | Mapping[str, Source],
    run: Sequence[str | Sequence[StrPath]] = (),
    duration: float | None = None,
) -> Comparison:
    """Compares two or more things, and ranks the differences that can affect threading.

    A source is a record, a saved one, a folder of saved ones, an interpreter, an environment's folder, or a mapping
    from names to those. Each of `run` is a line for the shell or a list of words, run for at most `duration` seconds.
    """
    check_duration(duration, bool(run), "--run")
    if isinstance(run, str) or not all(line.strip() if isinstance(line, str) else line for line in run):
        raise UnspinError("--run takes a whole command each time, such as --run 'python a.py' --run 'python b.py'")
    named = [item for source in sources for item in _expand(source)]
    if not 2 <= (count := len(named) + len(run)) <= MAX_RECORDS:
        raise UnspinError(
            f"diff needs from 2 to {MAX_RECORDS} records, interpreters or --run commands, and got {count}"
        )
    records = [_load(source) for _, source in named]
    origins = [os.fspath(source) if isinstance(source, str | os.PathLike) else "" for _, source in named]
    for line in run:
        words = [shutil.which("bash") or "sh", "-c", line] if isinstance(line, str) else [os.fspath(w) for w in line]
        records.append(subjects.command_record(words, duration, always_scan=True))
        if records[-1].run and records[-1].run.ending == "interrupted":
            raise UnspinError("interrupted, so there is nothing to compare; --duration bounds each command", 130)
        origins.append(line if isinstance(line, str) else shlex.join(words))
    labels = _labels([name for name, _ in named] + [""] * len(run), records, origins)
    sides = {label: Diagnosis(record) for label, record in zip(labels, records, strict=True)}
    return Comparison(sides, dict(zip(labels, origins, strict=True)))


def _expand(source: Source | Mapping[str, Source]) -> list[tuple[str, Source]]:
    if isinstance(source, Mapping):
        return [(str(name), inner) for name, inner in source.items()]
    if isinstance(source, str | os.PathLike) and os.path.isdir(source) and not _is_environment(Path(source)):
        if not (files := sorted(Path(source).glob("*.json"))):
            raise UnspinError(f"{os.fspath(source)} holds no records (*.json), interpreter or installed packages")
        return [("", file) for file in files]
    return [("", source)]


def _is_environment(folder: Path) -> bool:
    return _has_interpreter(folder) or folder.name == "site-packages" or any(folder.glob("*.dist-info"))


def _has_interpreter(folder: Path) -> bool:
    return any(os.path.exists(folder / name) for name in ("pyvenv.cfg", "conda-meta", "bin/python"))


def _load(source: Source) -> Record:
    if isinstance(source, Record | Diagnosis):
        return source if isinstance(source, Record) else source.record
    path = os.fspath(source)
    if os.path.isdir(path) and not _has_interpreter(Path(path)):
        return subjects.environment_record(site_packages=path)
    if os.path.isdir(path) or _is_program(path):
        return subjects.environment_record(python=path)
    return load_record(path)


def _is_program(path: str) -> bool:
    """Some file systems mark every file as executable, so its first bytes decide."""
    found = path if os.path.exists(path) else shutil.which(path)
    if not (found and os.path.isfile(found) and os.access(found, os.R_OK | os.X_OK)):
        return False
    with open(found, "rb") as file:
        is_program = file.read(4).startswith(_PROGRAM_STARTS)
    if is_program and not os.path.basename(found).lower().startswith(("python", "pypy")):
        raise UnspinError(f"{path} is neither a record nor a Python interpreter; to run a program, give --run")
    return is_program


def _labels(names: list[str], records: list[Record], origins: list[str]) -> list[str]:
    """The first way of naming the records that tells them all apart."""
    hosts = [record.machine.hostname for record in records]
    choices = [names, ["A", "B"]] if len(records) == 2 else [names, hosts, [Path(o).name for o in origins], origins]
    distinct = (labels for labels in choices if all(labels) and len(set(labels)) == len(records))
    return next(distinct, [f"#{index + 1} {host}".strip() for index, host in enumerate(hosts)])
