from collections.abc import Iterator

from unspin.record.model import Library, PoolUse, Process, Record
from unspin.rules._shared import counts, cures, measures
from unspin.rules._shared.rule import Finding, Rule
from unspin.words import counted


def check(record: Record) -> Iterator[Finding]:
    return measures.as_one(
        _finding(record, process, library)
        for process in record.processes
        for library in process.libraries
        if library.risky_rounds
    )


def _finding(record: Record, process: Process, library: Library) -> Finding:
    is_cured = cures.cures_openblas(record, process)
    return Finding(
        rule=RULE.name,
        severity="error",
        summary="Threads call OpenBLAS at once, and their matrix products can get each other's values.",
        evidence=(
            f"In {measures.process_name(process)}, {library.name} ran {counted(library.risky_rounds, 'round')} of "
            "work beside another thread's call, in scratch buffers which that call could be given too.",
            "Nothing reports a wrong product, and only some of those rounds give one.",
        ),
        fix=cures.steps(
            is_cured,
            "hold one lock around all linear algebra, or use one thread, which can change rounding:",
            counts.lower(record, process, PoolUse(pool="openblas", library=library.name), 1),
        ),
        cured_by_run=is_cured,
        pids=(process.pid,),
    )


RULE = Rule(
    name="concurrent-products",
    title="Concurrent matrix products can be wrong",
    what="Two threads called OpenBLAS at once, in a way that lets their products share a scratch buffer.",
    why="OpenBLAS computes a very wide product in several steps. With three or more threads, a second caller can "
    "overwrite a buffer between those steps. The result is a wrong value, with no error. The builds in NumPy 1.26 to "
    "2.4 are affected.",
    fix="`unspin run` keeps the buffers apart. Otherwise hold one lock around all linear algebra, or give OpenBLAS one "
    "thread.",
    source="`exec_threads` in driver/others/blas_server.c and driver/level3/level3_thread.c in OpenBLAS, and "
    "https://github.com/OpenMathLib/OpenBLAS/issues/5836",
    check=check,
)
