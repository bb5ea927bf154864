"""A record's measurements and inventory as tables."""

from collections.abc import Iterator

from unspin.record.environment import Environment, Runtime
from unspin.record.model import Record, Site
from unspin.record.privacy import file_name
from unspin.report import wording
from unspin.report.document import Table
from unspin.report.wording import duration, pool_title


def environment_tables(environment: Environment) -> Iterator[Table]:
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
    more = f" and {len(names) - 4} more" if len(names) > 5 else ""
    return f"{', '.join(names[:4] if more else names)}{more}" or "nothing"


def run_tables(record: Record) -> Iterator[Table]:
    pools = sorted(
        ((process, use) for process in record.processes for use in process.pools), key=lambda pair: -pair[1].cpu_seconds
    )
    yield Table(
        "pools",
        "Pools",
        ("process", "pool", "library", "threads", "created", "CPU", "waited for a CPU"),
        [
            (
                f"{process.pid} {process.name}",
                pool_title(use.pool),
                use.library,
                f"{use.peak_threads:,}",
                f"{use.created:,}" if process.observed else "",
                duration(use.cpu_seconds),
                duration(use.wait_seconds),
            )
            for process, use in pools
        ],
        numeric=(3, 4, 5, 6),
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
            wording.command_line(process.command) or process.name,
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
    events = [
        (f"{event.time:.3f} s", str(event.pid), wording.happening(event), wording.cause(event))
        for event in record.events
    ]
    yield Table("events", "Events", ("time", "process", "event", "caused by"), events, numeric=(0,))


def _site_row(pid: int, site: Site) -> tuple[str, ...]:
    library, symbol = file_name(site.library), wording.shortened(site.symbol.removeprefix("void "), 48)
    return (
        f"{symbol} ({library}+{site.offset:#x})" if symbol else f"{library}+{site.offset:#x}",
        str(pid),
        f"{site.calls:,}",
        duration(site.seconds),
        duration(site.seconds / max(site.calls, 1)),
        wording.span(site.team_min, site.team_max),
        duration(site.work_seconds),
        duration(site.caller_spin_seconds),
    )
