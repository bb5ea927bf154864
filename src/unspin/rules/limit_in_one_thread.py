from collections.abc import Iterator

from unspin.catalog import POOLS
from unspin.record.model import Library, Process, Record
from unspin.rules._shared import measures
from unspin.rules._shared.languages import advice
from unspin.rules._shared.rule import Finding, Rule
from unspin.words import counted


def check(record: Record) -> Iterator[Finding]:
    return measures.as_one(
        _finding(process, library)
        for process in record.processes
        for library in process.libraries
        if library.unlimited_calls
        and library.pool in POOLS
        and library.other_count in _defaults(record, process, library)
    )


def _defaults(record: Record, process: Process, library: Library) -> set[int | None]:
    """The counts that a new thread may start with. Any other was chosen for that thread."""
    budget = record.budget_of(process)
    settings = (process.variables, measures.final_variables(record, process))
    chosen = {count[1] for variables in settings if (count := POOLS[library.pool].count_from(variables))}
    return {*chosen} or {library.loaded_cpus, budget.logical_cpus, budget.physical_cores, budget.threads}


def _finding(process: Process, library: Library) -> Finding:
    limit, title = library.main_count, measures.title(library.pool)
    use = next((use for use in process.pools if use.library == library.name), None)
    return Finding(
        rule=RULE.name,
        severity="warning",
        summary=f"The main thread limited {title} to {counted(limit, 'thread')}, and another thread ignored that "
        f"limit and ran on {library.other_count}.",
        evidence=(
            f"In {measures.process_name(process)}, other threads started {counted(library.unlimited_calls, 'region')} "
            f"of {library.name} with the default count of {library.other_count}, while the main thread's was {limit}.",
            *([f"That runtime's workers used {use.cpu_seconds:.2f} s of CPU."] if use else []),
        ),
        fix=f"export OMP_NUM_THREADS={limit}\n# or {advice('limit-each-thread', process).format(n=limit)}",
        pids=(process.pid,),
    )


RULE = Rule(
    name="limit-in-one-thread",
    title="A limit holds in only one thread",
    what="The main thread lowered its OpenMP thread count, but another thread still uses the default.",
    why="OpenMP keeps a separate count for each thread. So `omp_set_num_threads` and threadpoolctl's limits do not "
    "reach the threads of an executor or a server.",
    fix="Set `OMP_NUM_THREADS`, which applies to every thread, or set the limit inside each thread.",
    source="icv.c and team.c in libgomp, and https://github.com/joblib/threadpoolctl/issues/207",
    check=check,
)
