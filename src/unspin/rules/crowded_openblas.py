from collections.abc import Iterator

from unspin.record.model import Library, Process, Record
from unspin.rules._shared import cures, measures
from unspin.rules._shared.rule import Finding, Rule

# Alone, a team that is not evenly loaded spins too. The fault is that and a lack of CPUs together.
_LEAST_SPIN_SECONDS = 0.2
_LEAST_SHARE_SPINNING = 0.2
_LEAST_SHARE_WAITING = 0.25


def check(record: Record) -> Iterator[Finding]:
    return measures.as_one(
        _finding(record, process, library)
        for process in record.processes
        for library in process.libraries
        if (library.call_spin_seconds or 0.0) >= max(_LEAST_SPIN_SECONDS, _LEAST_SHARE_SPINNING * process.cpu_seconds)
        and _without_cpu(process) >= _LEAST_SHARE_WAITING * process.cpu_seconds
    )


def _without_cpu(process: Process) -> float:
    return max(process.wait_seconds, process.throttled_seconds)


def _finding(record: Record, process: Process, library: Library) -> Finding:
    spin = library.call_spin_seconds or 0.0
    pool = "blis" if library.pool == "blis" else "openblas"
    is_cured = cures.cures_openblas(record, process)
    return Finding(
        rule=RULE.name,
        severity="warning",
        summary=f"{measures.title(pool)} spends {spin / max(process.cpu_seconds, spin):.0%} of the CPU time "
        "spinning for threads that have no CPU.",
        evidence=(
            f"In {measures.process_name(process)}, threads spent {spin:.2f} s of {process.cpu_seconds:.2f} s of CPU "
            f"spinning for each other inside calls of {library.name}.",
            f"Meanwhile its threads went {_without_cpu(process):.2f} s without a CPU that they wanted.",
        ),
        fix=cures.steps(is_cured, "use one thread, which can change rounding:", measures.limit_pool(pool, 1)),
        cost_seconds=spin + _without_cpu(process),
        cured_by_run=is_cured,
        pids=(process.pid,),
    )


RULE = Rule(
    name="crowded-openblas",
    title="OpenBLAS spins for threads that have no CPU",
    what="A fifth or more of a process's CPU time goes to the waits inside OpenBLAS's calls, while its threads are "
    "kept from a CPU for at least a quarter as long as they run.",
    why="The threads of one product or factorization hand each other data, and wait for it in loops that never sleep. "
    "When another program holds a teammate's CPU, each wait burns a whole time slice, and a call of microseconds "
    "takes milliseconds. `OPENBLAS_THREAD_TIMEOUT` does not reach these loops. BLIS's barrier is such a loop too.",
    fix="`unspin run` makes the waits give way, and keeps the thread count and the results. One thread has no waits.",
    source="driver/level3/level3_thread.c and lapack/getrf/getrf_parallel.c in OpenBLAS",
    check=check,
)
