"""The doctor's report: a record with its findings."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from unspin.record.environment import Environment, Runtime
from unspin.record.model import Event, Record, Run, Site, pool_title
from unspin.report.document import MAX_SERIES, Block, Card, Chart, Document, Facts, Note, Point, Table, Tone, Verdict
from unspin.rules._shared.rule import UNEXPLAINED, Finding
from unspin.rules._shared.verdict import Outcome
from unspin.words import counted, duration, file_name, listed, shortened, span


def describe_diagnosis(record: Record, findings: Sequence[Finding], verdict: str, outcome: Outcome) -> Document:
    blocks: list[Block] = [Facts(list(_facts(record))), *_timeline(record)]
    if record.run:
        blocks += _run_tables(record)
    elif record.environment:
        blocks += _environment_tables(record.environment)
    calm: Tone = "good" if outcome == "clear" else "info"
    worst = next((finding.severity for finding in findings if finding.severity != "info"), calm)
    return Document(
        "unspin doctor", [*blocks, *map(_card, findings), *map(Note, record.notes), Verdict(verdict, worst)]
    )


def command_line(command: list[str]) -> str:
    return shortened(" ".join(word if word.startswith("<hidden") else shlex.quote(word) for word in command))


def ending(run: Run) -> str:
    return {
        "exited": f"exit status {run.exit_code}" if run.exit_code is not None else "exited",
        "signalled": f"killed by {run.signal}",
        "stopped": "stopped at the time limit",
        "interrupted": "interrupted",
        "running": "still running",
        "vanished": f"killed by {run.signal} while watched" if run.signal else "ended while watched",
    }[run.ending]


def _card(finding: Finding) -> Card:
    footer = []
    if finding.cost_seconds is not None:
        footer.append(f"Cost: {duration(finding.cost_seconds)} of thread time.")
    if finding.symptoms:
        footer.append(f"It also explains {', '.join(finding.symptoms)}.")
    if finding.cured_by_run:
        footer.append(f"`{' '.join(['unspin run', *finding.run_flags])}` cures this.")
    elif finding.severity != "info" and finding.rule != UNEXPLAINED:
        footer.append("`unspin run` does not cure this.")
    footer.append(f"More: unspin explain {finding.rule}")
    return Card(finding.severity, finding.rule, finding.summary, finding.evidence, finding.fix, " ".join(footer))


def _facts(record: Record) -> Iterator[tuple[str, str]]:
    if run := record.run:
        yield "command" if record.kind == "command" else f"process {run.pid}", command_line(run.command)
        yield "ran", f"{duration(run.seconds)}, {counted(run.processes, 'process', 'processes')}, {ending(run)}"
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
    settings = (f"{name}={shortened(value)}" for name, value in sorted(record.variables.items()))
    yield "variables", " ".join(settings) or "none set"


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


def _run_tables(record: Record) -> Iterator[Table]:
    pools = sorted(
        ((process, use) for process in record.processes for use in process.pools), key=lambda pair: -pair[1].cpu_seconds
    )
    yield Table(
        "pools",
        "Pools",
        ("process", "pool", "library", "threads", "created", "CPU", "spinning", "waited for a CPU"),
        [
            (
                f"{process.pid} {process.name}",
                pool_title(use.pool),
                use.library,
                f"{use.peak_threads:,}",
                f"{use.created:,}" if process.observed else "",
                duration(use.cpu_seconds),
                "" if use.spin_seconds is None else duration(use.spin_seconds),
                duration(use.wait_seconds),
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
    header = ("region", "process", "calls", "time", "per call", "team", "work", "caller's spin")
    rows = [_site_row(pid, site) for pid, site in sites]
    yield Table("regions", "Parallel regions", header, rows, numeric=range(1, 8), brief_rows=3)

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
            duration(process.wait_seconds),
        )
        for process in record.processes
    ]
    header_of_processes = ("process", "parent", "command", "threads", "CPU", "waited for a CPU")
    yield Table("processes", "Processes", header_of_processes, processes, numeric=(3, 4, 5))
    threads = [
        (str(process.pid), f"{t.tid} {t.name}", pool_title(t.pool), duration(t.cpu_seconds), duration(t.wait_seconds))
        for process in record.processes
        for t in process.threads
    ]
    yield Table("threads", "Busiest threads", ("process", "thread", "pool", "CPU", "waited for a CPU"), threads, (3, 4))
    events = [(f"{event.time:.3f} s", str(event.pid), _happening(event), _cause(event)) for event in record.events]
    yield Table("events", "Events", ("time", "process", "event", "caused by"), events, numeric=(0,))


def _site_row(pid: int, site: Site) -> tuple[str, ...]:
    library, symbol = file_name(site.library), shortened(site.symbol.removeprefix("void "), 48)
    return (
        f"{symbol} ({library}+{site.offset:#x})" if symbol else f"{library}+{site.offset:#x}",
        str(pid),
        f"{site.calls:,}",
        duration(site.seconds),
        duration(site.seconds / max(site.calls, 1)),
        span(site.team_min, site.team_max),
        duration(site.work_seconds),
        duration(site.caller_spin_seconds),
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
