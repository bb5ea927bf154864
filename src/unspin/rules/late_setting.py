import shlex
from collections.abc import Iterator

from unspin.catalog import POOLS, Pool
from unspin.record.model import Event, Library, Process, Record
from unspin.rules._shared import measures
from unspin.rules._shared.languages import advice
from unspin.rules._shared.rule import Finding, Rule


def check(record: Record) -> Iterator[Finding]:
    found = (
        _judge(record, process, event)
        for process in record.processes
        for event in _last_writes(record, process)
        # A package that sets a variable does so for its children, or for libraries that it is about to load.
        if not event.package and process.variables.get(event.name) != event.value
    )
    return measures.as_one(finding for finding in found if finding)


def _last_writes(record: Record, process: Process) -> list[Event]:
    """Of the writes that leave a variable with its final value, the first."""
    writes: dict[str, Event] = {}
    for event in record.events_of(process, "variable"):
        if event.name not in writes or writes[event.name].value != event.value:
            writes[event.name] = event
    return [event for event in writes.values() if event.value is not None]


def _judge(record: Record, process: Process, write: Event) -> Finding | None:
    if _reached_a_child(record, process, write):
        return None
    for library in process.libraries:
        pool = POOLS.get(library.pool)
        if (
            pool
            and _had_read_it(record, process, library, write)
            and (effect := _effect(process, library, pool, write))
        ):
            loads = [event for event in record.events_of(process, "load") if event.name == library.name]
            setting = f"{write.name}={write.value}"
            return Finding(
                rule=RULE.name,
                severity="warning",
                summary=f"{setting} is set after {pool.title} has read its variables, so {pool.title} ignores it.",
                evidence=(
                    f"{library.name} was loaded {measures.moment(loads[0]) if loads else 'before the fork'}.",
                    f"{setting} was set {measures.moment(write)}.",
                    effect,
                ),
                fix=f"export {write.name}={shlex.quote(write.value or '')}\n# or {advice('set-earlier', process)}",
                pids=(process.pid,),
            )
    return None


def _reached_a_child(record: Record, process: Process, write: Event) -> bool:
    """Then it was meant for a program that starts afresh, and that one obeys it."""
    return any(
        other is not process
        and process.pid in (other.parent, other.pid)
        and not other.forked
        and other.started >= write.time
        and other.variables.get(write.name) == write.value
        and any(library.pool for library in other.libraries)
        for other in record.processes
    )


def _had_read_it(record: Record, process: Process, library: Library, write: Event) -> bool:
    if all(variable.name != write.name for variable in POOLS[library.pool].variables):
        return False
    if POOLS[library.pool].reads_at_load:
        return library.loaded < write.time
    # Its first thread proves its first use.
    return any(event.name == library.pool and event.time < write.time for event in record.events_of(process, "threads"))


def _effect(process: Process, library: Library, pool: Pool, write: Event) -> str | None:
    """What shows that the setting had no effect, or None where it got its way, through a call or by chance."""
    if all(variable.name != write.name for variable in pool.count_variables):
        return "The runtime goes on as it started."
    wanted = pool.count_from({write.name: write.value or ""})
    use = next((use for use in process.pools if use.library == library.name), None)
    if wanted is None or use is None:
        return None
    team = measures.team_size(process, use)
    if not measures.is_openmp(use.pool) and pool.kind == "blas":
        team = max(team, use.peak_threads + 1)
    return (
        f"{pool.title} ran {team} threads, which used {use.cpu_seconds:.2f} s of CPU."
        if team and team != wanted[1]
        else None
    )


RULE = Rule(
    name="late-setting",
    title="A variable is set too late",
    what="The program sets a threading variable after the library has already read it.",
    why="GNU OpenMP and OpenBLAS read their variables once, during the import. Most other libraries read them at first "
    "use. A later assignment to `os.environ` silently does nothing.",
    fix="Export the variable before the program starts, or set it above the imports. To change a running pool, use "
    "`unspin.limit()` or threadpoolctl.",
    source="env.c in libgomp, and driver/others/openblas_env.c in OpenBLAS",
    check=check,
    explains=("threads-exceed-cores", "threads-exceed-budget"),
)
