"""The doctor's report: a record with its findings."""

from collections.abc import Iterator, Sequence

from unspin.record.model import Record
from unspin.report import wording
from unspin.report.document import Card, Document, Table
from unspin.report.record_tables import environment_tables, run_tables
from unspin.report.timeline import make_timeline
from unspin.report.wording import counted, duration
from unspin.rules._shared.rule import Finding


def describe_findings(record: Record, findings: Sequence[Finding], verdict: str) -> Document:
    tables: list[Table] = []
    if record.run:
        tables += run_tables(record)
    elif record.environment:
        tables += environment_tables(record.environment)
    worst = next((finding.severity for finding in findings if finding.severity != "info"), "good")
    return Document(
        title="unspin doctor",
        facts=list(_facts(record)),
        verdict=verdict,
        tone=worst,
        cards=[_card(finding) for finding in findings],
        tables=[table for table in tables if table.rows],
        timeline=make_timeline(record),
        notes=record.notes,
    )


def _card(finding: Finding) -> Card:
    footer = []
    if finding.cost_seconds is not None:
        footer.append(f"Cost: {duration(finding.cost_seconds)} of thread time.")
    if finding.symptoms:
        footer.append(f"It also explains {', '.join(finding.symptoms)}.")
    if finding.cured_by_run:
        footer.append("`unspin run` cures this.")
    elif finding.severity != "info":
        footer.append("`unspin run` does not cure this.")
    footer.append(f"More: unspin explain {finding.rule}")
    return Card(finding.severity, finding.rule, finding.summary, finding.evidence, finding.fix, " ".join(footer))


def _facts(record: Record) -> Iterator[tuple[str, str]]:
    if run := record.run:
        yield "command" if record.kind == "command" else f"process {run.pid}", wording.command_line(run.command)
        yield "ran", f"{duration(run.seconds)}, {counted(run.processes, 'process', 'processes')}, {wording.ending(run)}"
        throttled = f", {duration(run.throttled_seconds)} throttled" if run.throttled_seconds else ""
        yield "CPU", f"{duration(run.cpu_seconds)} used, {duration(run.wait_seconds)} waited for{throttled}"
    elif environment := record.environment:
        if environment.python:
            yield "python", f"{environment.python} ({environment.python_version})"
        read = counted(environment.files_read, "native library", "native libraries")
        yield "packages", f"{', '.join(environment.folders) or 'no site-packages folder'} ({read})"
    machine = record.machine
    parts = [machine.hostname, f"{machine.system} {machine.architecture}".strip(), machine.cpu_model]
    yield "machine", ", ".join(filter(None, parts)) or "unknown"
    yield "budget", f"{counted(record.budget.threads, 'thread')} ({record.budget.reason})"
    settings = (f"{name}={wording.shortened(value)}" for name, value in sorted(record.variables.items()))
    yield "variables", " ".join(settings) or "none set"
