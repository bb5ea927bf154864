from collections.abc import Iterator

from unspin.record.model import AddressUse, Process, Record
from unspin.rules._shared import measures
from unspin.rules._shared.address_space import Shortage, fit, mebibytes
from unspin.rules._shared.rule import Finding, Rule
from unspin.rules._shared.troubles import troubles


def check(record: Record) -> Iterator[Finding]:
    failed = {trouble.pid for trouble in troubles(record)}
    found = (
        _judge(record, process, process.address_space, process.pid in failed)
        for process in record.processes
        if process.address_space and process.address_space.refused and not process.failure
    )
    return measures.as_one(finding for finding in found if finding)


def _judge(record: Record, process: Process, space: AddressUse, has_failed: bool) -> Finding | None:
    blas = next((each for each in process.libraries if each.name == space.refused_library and each.buffer_size), None)
    fitting = fit(record, process, Shortage(space.limit, space.used, space.stack_size, 0 if blas else space.refused))
    # Allocators try large mappings and settle for less, and one that no count makes room for is the program's own.
    if not blas and not (has_failed and fitting.threads):
        return None
    refused = f"{space.refused_library} was refused {'a buffer' if blas else 'a mapping'} of {mebibytes(space.refused)}"
    refused = refused if space.refused_library else "the loader found no room for a library"
    return Finding(
        rule=RULE.name,
        severity="error",
        summary=f"Threads' stacks and buffers do not fit under the address space limit (ulimit -v) of "
        f"{mebibytes(space.limit)}. {fitting.sentence}",
        evidence=(
            f"In {measures.process_name(process)}, {refused}.",
            *fitting.evidence,
        ),
        fix=fitting.fix,
        cured_by_run=fitting.is_cured,
        pids=(process.pid,),
    )


RULE = Rule(
    name="address-limit",
    title="Threads do not fit under `ulimit -v`",
    what="A limit on address space refused memory that the program would have had room for with fewer threads.",
    why="Each thread reserves a stack, and in OpenBLAS a large buffer too. Little of that memory is used, but the "
    "limit counts all of it. Batch systems set such limits on large machines, where even `import numpy` can then fail.",
    fix="Use the thread count that the finding gives, or lift the limit. `unspin run` lowers default counts to fit.",
    source="driver/others/memory.c in OpenBLAS, and https://github.com/numpy/numpy/issues/18141",
    check=check,
    accounts_for=("crash", "failure", "hang"),
)
