"""Lays a comparison out as a document."""

from collections.abc import Iterator, Mapping, Sequence

from unspin.diagnosis.diagnosis import Diagnosis
from unspin.diagnosis.diagnosis_view import command_line, ending
from unspin.diagnosis.differences import Difference
from unspin.record.model import Record, pool_title
from unspin.report.document import Document, Facts, Note, Table, Verdict
from unspin.words import duration, listed, share

_BRIEF_ROWS = 12
_NAMES_SHOWN = 4


def describe_comparison(
    sides: Mapping[str, Diagnosis],
    origins: Mapping[str, str],
    differences: Sequence[Difference],
    outliers: Sequence[str],
    verdict: str,
) -> Document:
    labels = list(sides)
    if len(labels) == 2:
        facts = [(label, origins.get(label) or _subject(side.record)) for label, side in sides.items()]
        header = ["difference", *labels, "why it matters"]
        rows = [[found.name, *found.values.values(), found.why] for found in differences]
    else:
        facts = [("records", f"{len(labels)}: {listed(labels, _NAMES_SHOWN)}")]
        header = ["difference", "most have", "but"]
        rows = [[found.name, found.usual or "no majority", _exceptions(found)] for found in differences]
    tables = [Table("differences", "Differences, likeliest cause first", header, rows, brief_rows=_BRIEF_ROWS)]
    tables += _per_side(sides, outliers)
    notes = [f"{label}: {note}" for label, side in sides.items() for note in side.record.notes]
    if len({side.record.run is None for side in sides.values()}) > 1:
        notes.append("Some records are of runs and some of environments, which also list what no program loaded.")
    stands_out = outliers or any(found.likely for found in differences)
    closing = Verdict(verdict, "warning" if stands_out else "good")
    return Document("unspin diff", [Facts(facts), *tables, *map(Note, notes[-_BRIEF_ROWS:]), closing])


def _per_side(sides: Mapping[str, Diagnosis], outliers: Sequence[str]) -> Iterator[Table]:
    order = dict.fromkeys([*outliers, *sides])
    records = {label: sides[label].record for label in order}
    timings = [
        (
            label,
            duration(run.seconds),
            duration(run.cpu_seconds),
            share(run.wait_seconds, run.cpu_seconds + run.wait_seconds),
            ending(run),
        )
        for label, record in records.items()
        if (run := record.run)
    ]
    header = ("run", "wall", "CPU", "waiting for a CPU", "ending")
    yield Table("timings", "Timings", header, timings, numeric=(1, 2, 3), brief_rows=6)
    libraries = [(label, *row) for label, record in records.items() for row in _runtimes(record)]
    state = "loaded" if all(record.run for record in records.values()) else "installed"
    shown = _BRIEF_ROWS if len(records) == 2 and state == "loaded" else 0
    yield Table("libraries", f"Runtimes {state}", ("in", state, "file"), libraries, brief_rows=shown)
    faults = [
        (label, f"{finding.severity}[{finding.rule}]", finding.summary)
        for label in order
        for finding in sides[label].findings
        if finding.severity != "info"
    ]
    yield Table("findings", "Findings", ("in", "finding", ""), faults, brief_rows=6)


def _runtimes(record: Record) -> list[tuple[str, str]]:
    if record.run is None and record.environment:
        return [(pool_title(runtime.pool), runtime.path) for runtime in record.environment.runtimes]
    libraries = (library for process in record.processes for library in process.libraries if library.pool)
    return sorted({(pool_title(library.pool), library.path or library.name) for library in libraries})


def _subject(record: Record) -> str:
    if record.run:
        return command_line(record.run.command)
    return (record.environment and record.environment.python) or "an environment"


def _exceptions(difference: Difference) -> str:
    holders: dict[str, list[str]] = {}
    for label, value in difference.values.items():
        if value != difference.usual:
            holders.setdefault(value, []).append(label)
    phrases = [f"{value} on {listed(labels, _NAMES_SHOWN)}" for value, labels in holders.items()]
    return listed(phrases, _NAMES_SHOWN, "; ")
