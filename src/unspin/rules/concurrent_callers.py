from collections.abc import Iterator

from unspin.catalog import POOLS, Pool
from unspin.record.model import Library, Process, RaisedSignal, Record
from unspin.rules._shared import cures, measures
from unspin.rules._shared.languages import advice
from unspin.rules._shared.rule import Finding, Rule
from unspin.words import counted


def check(record: Record) -> Iterator[Finding]:
    return measures.as_one(
        _finding(record, process, library, process.raised)
        for process in record.processes
        for library in process.libraries
        if process.raised
        and process.raised.library == library.name
        and library.pool in POOLS
        and POOLS[library.pool].safety_of(library.name).two_callers == "aborts"
    )


def _finding(record: Record, process: Process, library: Library, raised: RaisedSignal) -> Finding:
    pool = POOLS[library.pool]
    layer = pool.layer_of(library.name)
    own_threads = sum(use.peak_threads for use in process.pools if not measures.is_pool(use))
    is_nested = raised.in_worker or own_threads <= 1
    is_cured = (
        not is_nested and pool.safety_of(library.name).run_cures_callers and cures.mends(record, process, pool.name)
    )
    by_hand = "call no parallel function from inside another" if is_nested else advice("one-caller", process)
    second = "one of its own regions called it again" if is_nested else "two threads called it at once"
    return Finding(
        rule=RULE.name,
        severity="error",
        summary=f"{pool.title}'s {layer.name + ' ' if layer else ''}pool cannot take concurrent callers, and ended the "
        f"process when {second}.",
        evidence=(
            f"{library.name} raised {raised.signal} in {measures.process_name(process)}, which had "
            f"{counted(own_threads, 'thread')} of its own.",
            *(f"{name}={value} chose that pool." for name, value in _layer_choices(record, process, pool).items()),
        ),
        fix=cures.steps(is_cured, by_hand, *_other_layers(pool)),
        cured_by_run=is_cured,
        pids=(process.pid,),
    )


def _layer_variables(pool: Pool) -> list[str]:
    names = {layer.name for layer in pool.layers}
    return [variable.name for variable in pool.variables if names.intersection(variable.saved_words)]


def _layer_choices(record: Record, process: Process, pool: Pool) -> dict[str, str]:
    variables = measures.final_variables(record, process)
    return {name: variables[name] for name in _layer_variables(pool) if name in variables}


def _other_layers(pool: Pool) -> Iterator[str]:
    safe = [layer.name for layer in pool.layers if layer.safety.two_callers == "works"]
    for name in _layer_variables(pool) if safe else ():
        yield f"# or choose a pool that takes them ({' or '.join(safe)}), and install its library if that is missing:"
        yield f"export {name}={safe[-1]}"


RULE = Rule(
    name="concurrent-callers",
    title="A pool that takes one caller got two",
    what="A library ended the program because it was called while it was already running parallel work.",
    why="numba's `workqueue` layer aborts when two threads call parallel functions at once, or when one such function "
    "calls another. numba silently chooses that layer where neither TBB nor OpenMP is installed.",
    fix="Choose another layer with `NUMBA_THREADING_LAYER`, or make all calls from one thread. Under `unspin run`, the "
    "threads take turns.",
    source="numba/np/ufunc/workqueue.c in numba, and https://github.com/lmcinnes/umap/issues/665",
    check=check,
    accounts_for=("crash",),
)
