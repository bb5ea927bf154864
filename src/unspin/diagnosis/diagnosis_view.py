"""The doctor's report: a record with its findings."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from unspin.diagnosis.glossary import Glossary
from unspin.record.environment import Environment, Runtime
from unspin.record.model import Event, PoolUse, Process, Record, Run, Site, Thread, pool_title
from unspin.report.document import (
    MAX_SERIES,
    Block,
    Card,
    Chart,
    Document,
    Facts,
    Note,
    Paragraph,
    Point,
    Table,
    Tone,
    Verdict,
)
from unspin.rules._shared import measures, sleepers, troubles
from unspin.rules._shared.rule import UNEXPLAINED, Finding
from unspin.rules._shared.verdict import Outcome
from unspin.words import counted, duration, file_name, listed, share, shortened, span


def describe_diagnosis(record: Record, findings: Sequence[Finding], verdict: str, outcome: Outcome) -> Document:
    blocks: list[Block] = [Facts(list(_facts(record))), *_timeline(record)]
    if record.run:
        tables = list(_run_tables(record, record.run))
        blocks += [*tables, *_words_of_tables(tables)]
    elif record.environment:
        blocks += _environment_tables(record.environment)
    calm: Tone = "good" if outcome == "clear" else "info"
    worst = next((finding.severity for finding in findings if finding.severity != "info"), calm)
    glossary = Glossary()
    cards = [_card(finding, glossary) for finding in findings]
    return Document("unspin doctor", [*blocks, *cards, *map(Note, record.notes), Verdict(verdict, worst)])


def command_line(command: list[str]) -> str:
    return shortened(" ".join(word if word.startswith("<hidden") else shlex.quote(word) for word in command))


def ending(run: Run) -> str:
    return {
        "exited": f"exit status {run.exit_code}" if run.exit_code is not None else "exited",
        "signalled": f"killed by {run.signal}",
        "stopped": "stopped at the time limit" if run.load_status is None else "stopped after the load",
        "interrupted": "interrupted",
        "running": "still running",
        "vanished": f"killed by {run.signal} while watched" if run.signal else "ended while watched",
    }[run.ending]


def _words_of_tables(tables: Sequence[Table]) -> Iterator[Paragraph]:
    headers = (title for table in tables if table.rows and table.brief_rows for title in table.header)
    if text := Glossary().explain(*headers):
        yield Paragraph(text)


def _card(finding: Finding, glossary: Glossary) -> Card:
    footer = []
    if finding.cost_share:
        cost = f"about {finding.cost_share:.0%}" if finding.cost_share >= 0.01 else "under 1%"
        footer.append(f"Cost: {cost} of the time that the run's threads spent on a CPU or waiting for one.")
    if finding.symptoms:
        footer.append(f"It also explains {', '.join(finding.symptoms)}.")
    if finding.cured_by_run:
        footer.append(f"`{' '.join(['unspin run', *finding.run_flags])}` cures this.")
    elif finding.eased_by_run:
        footer.append("`unspin run` leaves the cause, but may lower the cost: `unspin compare` measures by how much.")
    elif finding.severity != "info" and finding.rule != UNEXPLAINED:
        footer.append("`unspin run` does not cure this.")
    footer += filter(None, [glossary.explain(finding.summary, *finding.evidence, finding.fix)])
    footer.append(f"More: unspin explain {finding.rule}")
    return Card(finding.severity, finding.rule, finding.summary, finding.evidence, finding.fix, " ".join(footer))


def _facts(record: Record) -> Iterator[tuple[str, str]]:
    if run := record.run:
        yield "command" if record.kind == "command" else f"process {run.pid}", command_line(run.command)
        yield "ran", f"{duration(run.seconds)}, {counted(run.processes, 'process', 'processes')}, {ending(run)}"
        if run.ready is not None:
            yield "measured", f"the {duration(run.measured_seconds)} after the --ready line"
        held = share(run.throttled_seconds, run.cpu_seconds + max(run.wait_seconds, run.throttled_seconds))
        throttled = f", and the quota held them back for {held}" if run.throttled_seconds else ""
        in_use = f"{run.cpu_seconds / run.measured_seconds:.1f} in use on average"
        yield "CPUs", f"{in_use}; threads waited for one {_waiting(run)} of the time{throttled}"
    elif environment := record.environment:
        if environment.python:
            yield "python", f"{environment.python} ({environment.python_version})"
        read = counted(environment.files_read, "native library", "native libraries")
        yield "packages", f"{', '.join(environment.folders) or 'no site-packages folder'} ({read})"
    machine = record.machine
    parts = [machine.hostname, f"{machine.system} {machine.architecture}".strip(), machine.cpu_model]
    yield "machine", ", ".join(filter(None, parts)) or "unknown"
    yield "budget", f"{counted(record.budget.threads, 'thread')} ({record.budget.reason})"
    settings = (f"{name}={shortened(value)}" for name, value in sorted(record.variables.items()))
    yield "variables", " ".join(settings) or "none set"


def _waiting(part: Run | Process | PoolUse | Thread) -> str:
    return share(part.wait_seconds, part.cpu_seconds + part.wait_seconds)


def _timeline(record: Record) -> Iterator[Chart]:
    samples = sorted(record.samples, key=lambda sample: sample.time)
    totals: Counter[str] = Counter()
    for sample in samples:
        totals.update(sample.cpus)
    pools = [pool for pool, total in totals.most_common() if total > 0]
    if not pools or samples[-1].time < 1e-6:
        return
    groups = [(pool_title(pool), [pool]) for pool in pools[: MAX_SERIES - 1]]
    if rest := pools[MAX_SERIES - 1 :]:
        groups.append((f"{len(rest)} more", rest))
    series = [
        (name, [Point(sample.time, sum(sample.cpus.get(pool, 0) for pool in members)) for sample in samples])
        for name, members in groups
    ]
    budget = (f"budget: {record.budget.threads}", record.budget.threads)
    yield Chart("timeline", "CPU use by pool", "seconds", "CPUs", series, budget, is_stacked=True)


def _environment_tables(environment: Environment) -> Iterator[Table]:
    def short(path: str) -> str:
        roots = [*environment.folders, *filter(None, [environment.conda_prefix])]
        return next((path[len(root) + 1 :] for root in roots if path.startswith((f"{root}/", f"{root}\\"))), path)

    rows = [
        (pool_title(runtime.pool), _source(runtime), _users(environment, runtime), short(runtime.path))
        for runtime in environment.runtimes
    ]
    yield Table("runtimes", "Runtimes", ("runtime", "brought by", "linked from", "file"), rows, brief_rows=len(rows))
    links = [
        (short(link.path), link.package.name if link.package else "", ", ".join(map(short, link.runtimes)))
        for link in environment.links
    ]
    yield Table("links", "Which file loads which runtime", ("file", "package", "runtimes"), links)


def _source(runtime: Runtime) -> str:
    source = runtime.package.label if runtime.package else "the system" if runtime.external else "no known package"
    return f"{source}, built in" if runtime.embedded else source


def _users(environment: Environment, runtime: Runtime) -> str:
    links = environment.users_of(runtime)
    names = sorted({link.package.name if link.package else file_name(link.path) for link in links})
    return listed(names, 5) or "nothing"


def _run_tables(record: Record, run: Run) -> Iterator[Table]:
    pools = sorted(
        ((process, use) for process in record.processes for use in process.pools), key=lambda pair: -pair[1].cpu_seconds
    )
    yield Table(
        "pools",
        "Pools",
        ("process", "pool", "library", "threads", "created", "share of CPU", "spinning", "waiting for a CPU"),
        [
            (
                f"{process.pid} {process.name}",
                pool_title(use.pool),
                use.library,
                f"{use.peak_threads:,}",
                f"{use.created:,}" if process.observed else "",
                share(use.cpu_seconds, run.cpu_seconds),
                "" if use.spin_seconds is None else share(use.spin_seconds, use.cpu_seconds),
                _waiting(use),
            )
            for process, use in pools
        ],
        numeric=range(3, 8),
        brief_rows=6,
    )
    sites = sorted(
        ((process.pid, site) for process in record.processes for site in process.sites),
        key=lambda pair: -pair[1].seconds,
    )
    header = ("region", "process", "calls", "share of run", "per call", "team", "caller's spin")
    rows = [_site_row(pid, site, run) for pid, site in sites]
    yield Table("regions", "Parallel regions", header, rows, numeric=range(1, 7), brief_rows=3)

    libraries = {
        (pool_title(library.pool), library.path or library.name)
        for process in record.processes
        for library in process.libraries
    }
    yield Table("libraries", "Libraries loaded", ("pool", "file"), sorted(libraries, key=lambda row: (not row[0], row)))
    processes = [
        (
            str(process.pid),
            str(process.parent),
            command_line(process.command) or process.name,
            f"{process.peak_threads:,}",
            duration(process.cpu_seconds),
            _waiting(process),
        )
        for process in record.processes
    ]
    header_of_processes = ("process", "parent", "command", "threads", "CPU", "waiting for a CPU")
    yield Table("processes", "Processes", header_of_processes, processes, numeric=(3, 4, 5))
    threads = [
        (str(process.pid), f"{t.tid} {t.name}", pool_title(t.pool), duration(t.cpu_seconds), _waiting(t))
        for process in record.processes
        for t in process.threads
    ]
    yield Table(
        "threads", "Busiest threads", ("process", "thread", "pool", "CPU", "waiting for a CPU"), threads, (3, 4)
    )
    asleep = [
        (str(process.pid), f"{each.tid} {each.name}", pool_title(each.pool), each.started_in, sleepers.where(each))
        for process in record.processes
        for each in process.sleepers
    ]
    # From outside, a hang that is no certain deadlock gets no finding to show these.
    shown = 8 if run.ending == "running" and troubles.is_all_asleep(record) else 0
    header_of_sleepers = ("process", "thread", "pool", "started in", "waits")
    yield Table("sleepers", "Waiting threads", header_of_sleepers, asleep, brief_rows=shown)
    events = [(f"{event.time:.3f} s", str(event.pid), _happening(event), _cause(event)) for event in record.events]
    yield Table("events", "Events", ("time", "process", "event", "caused by"), events, numeric=(0,))


def _site_row(pid: int, site: Site, run: Run) -> tuple[str, ...]:
    return (
        measures.site_name(replace(site, origin=site.origin and replace(site.origin, text=""))),
        str(pid),
        f"{site.calls:,}",
        share(site.seconds, run.measured_seconds),
        duration(site.seconds / max(site.calls, 1)),
        span(site.team_min, site.team_max),
        share(site.caller_spin_seconds, site.seconds),
    )


def _happening(event: Event) -> str:
    return {
        "load": f"loaded {event.name}",
        "variable": f"unset {event.name}" if event.value is None else f"set {event.name}={event.value}",
        "count": f"set the team size of {event.name} to {event.number}",
        "mask": f"{event.name or 'the program'} changed a mask to {counted(event.number, 'CPU')}",
        "fork": f"forked process {event.number}",
        "threads": f"started the first thread of {pool_title(event.name)}",
        "thread-failed": f"could not start a thread of {pool_title(event.name)}: {event.value}",
    }[event.kind]


def _cause(event: Event) -> str:
    """The line of the program that led to an event."""
    line = f"{event.origin.file}:{event.origin.line} {event.origin.text}".strip() if event.origin else ""
    return " ".join(filter(None, [line, event.package and f"(through {event.package})"]))
