from collections.abc import Iterator

from unspin.record.model import Library, Process, Record
from unspin.rules._shared import cures, measures
from unspin.rules._shared.languages import advice
from unspin.rules._shared.rule import Finding, Rule
from unspin.rules._shared.troubles import troubles


def check(record: Record) -> Iterator[Finding]:
    failed = {trouble.pid for trouble in troubles(record)}
    return measures.as_one(
        _finding(record, process, library, process.pid in failed)
        for process in record.processes
        for library in process.libraries
        if library.buffers_wanted > library.buffer_places
    )


def _finding(record: Record, process: Process, library: Library, has_failed: bool) -> Finding:
    is_cured = cures.cures_openblas(record, process)
    # The pool may hold half of the places, and a call may take two.
    callers = library.buffer_places // 4
    return Finding(
        rule=RULE.name,
        severity="error" if has_failed else "warning",
        summary="More threads are inside OpenBLAS at once than it has buffers for, which "
        f"{'ended the process' if has_failed else 'can crash it or give wrong results'}.",
        evidence=(
            f"In {measures.process_name(process)}, {library.name} was asked for {library.buffers_wanted:,} buffers at "
            f"a time, and its table has {library.buffer_places:,}.",
            "Each call takes one, so a lower OPENBLAS_NUM_THREADS does not help, whatever OpenBLAS's message says.",
        ),
        fix=cures.steps(is_cured, advice("few-callers", process).format(callers)),
        cured_by_run=is_cured,
        pids=(process.pid,),
    )


RULE = Rule(
    name="too-many-callers",
    title="More callers than OpenBLAS has buffers for",
    what="More threads were inside OpenBLAS at once than it has buffers for.",
    why="The number of buffers is fixed when OpenBLAS is built: 128 in NumPy's and SciPy's wheels. Beyond that it "
    "crashes, at once or after a warning, or in newer releases returns without computing the result. A server with a "
    "thread for each request can get there under load.",
    fix="Under `unspin run`, a call waits until a buffer is free. Otherwise let fewer threads call at a time.",
    source="`blas_memory_alloc` in driver/others/memory.c and `NUM_BUFFERS` in common.h in OpenBLAS",
    check=check,
    accounts_for=("crash", "failure"),
    explains=("concurrent-products", "crowded-openblas", "spin-waste"),
)
