from collections.abc import Iterator

from unspin.record.model import Record
from unspin.rules._shared.crowded_waits import crowded_waits
from unspin.rules._shared.rule import Finding, Rule


def check(record: Record) -> Iterator[Finding]:
    return crowded_waits(record, RULE.name, ("openblas", "blis"))


RULE = Rule(
    name="crowded-openblas",
    title="OpenBLAS spins for threads that have no CPU",
    what="OpenBLAS or BLIS spends much of its CPU time waiting while other work holds the CPUs.",
    why="The threads of one call wait for each other without ever sleeping. If one of them is not running, a call that "
    "should take microseconds takes milliseconds. `OPENBLAS_THREAD_TIMEOUT` does not affect these waits.",
    fix="`unspin run` lets waiting threads give way, with the same results. Otherwise use one thread.",
    source="driver/level3/level3_thread.c and lapack/getrf/getrf_parallel.c in OpenBLAS",
    check=check,
)
