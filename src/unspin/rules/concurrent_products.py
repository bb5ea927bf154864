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
    title="Concurrent products in OpenBLAS can get each other's values",
    what="While another thread was in a threaded call of OpenBLAS, a product relied on the scratch buffer of a worker "
    "that it did not have to itself.",
    why="A product with tens of thousands of rows or columns runs in several rounds, and each of its jobs keeps the "
    "buffer of the worker that ran it first. From three threads up, a second caller can get that worker in a later "
    "round, and both then write to one buffer. The result is a wrong value, and no error. "
    "OpenBLAS has a lock against this, but the builds in NumPy 1.26 to 2.4 have one for each precision and "
    "transposition.",
    fix="`unspin run` keeps the buffers apart, with the same thread count and no lock. Without it, make all calls of "
    "OpenBLAS under one lock, or give it one thread.",
    source="`exec_threads` in driver/others/blas_server.c and driver/level3/level3_thread.c in OpenBLAS, and "
    "https://github.com/OpenMathLib/OpenBLAS/issues/5836",
    check=check,
)
