from collections.abc import Iterator

from unspin.record.model import Record
from unspin.rules._shared.crowded_waits import crowded_waits
from unspin.rules._shared.rule import Finding, Rule


def check(record: Record) -> Iterator[Finding]:
    return crowded_waits(record, RULE.name, ("openblas", "blis"))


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
