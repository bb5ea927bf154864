"""Which thread count would fit a process that ran out of address space, from what it had mapped by then."""

from typing import NamedTuple

from unspin.catalog import POOLS
from unspin.record.model import Process, Record
from unspin.rules._shared import cures, measures
from unspin.system.address_space import ARENA_BYTES, MIB, threads_that_fit
from unspin.words import counted

# What a program needs after the point where it stopped is unknown, so less room than this promises nothing.
_LEAST_SPARE_BYTES = 16 * MIB


class Shortage(NamedTuple):
    limit: int
    used: int
    stack_size: int
    wanted: int = 0  # by the mapping that was refused, unless that was a thread's stack or buffer


class Fit(NamedTuple):
    threads: int  # 0 where none does
    sentence: str  # that says so
    evidence: tuple[str, ...]
    fix: str
    is_cured: bool


def mebibytes(size: float) -> str:
    return f"{size / MIB:,.0f} MiB"


def fit(record: Record, process: Process, shortage: Shortage, failed_pool: str = "") -> Fit:
    uses = [use for use in process.pools if measures.is_pool(use)]
    workers = sum(use.peak_threads for use in uses)
    buffered = [library for library in process.libraries if library.buffer_size]
    buffers = sum(library.buffers * library.buffer_size for library in buffered)
    # A BLAS keeps a buffer for its caller, beside the one for the first thread if it maps those as it loads.
    kept = sum(library.buffer_size for library in buffered if library.has_early_buffers)
    kept += (buffer_size := max((library.buffer_size for library in buffered), default=0))
    with_one = max(0, shortage.used - workers * shortage.stack_size - buffers) + kept + shortage.wanted
    spare = shortage.limit - with_one
    held = f"{counted(workers, 'stack')} of {mebibytes(shortage.stack_size)}"
    evidence = (
        f"Of the {mebibytes(shortage.used)} in use, the pools held {held}, and {mebibytes(buffers)} of buffers.",
        f"With one thread in each pool, what the program had asked for so far takes {mebibytes(with_one)}.",
    )
    named = [failed_pool, *(use.pool for use in uses), *(library.pool for library in buffered)]
    pools = [pool for pool in dict.fromkeys(named) if pool in POOLS]
    lift = "ulimit -v unlimited"
    if spare < 0 or not pools:
        return Fit(0, "No thread count fits, not even one.", evidence, lift, False)
    if spare < _LEAST_SPARE_BYTES:
        limits = dict.fromkeys(measures.limit_pool(pool, 1) for pool in pools)
        sentence = f"Even one thread leaves only {mebibytes(spare)}, so it may be that no count fits."
        return Fit(1, sentence, evidence, "\n".join([lift, "# or try one thread:", *limits]), False)
    each = len(pools) * (shortage.stack_size + (buffer_size or ARENA_BYTES))
    largest = max((use.peak_threads for use in uses), default=0)
    threads = max(1, min(threads_that_fit(spare, each), record.budget_of(process).threads, largest))
    limits = dict.fromkeys(measures.limit_pool(pool, threads) for pool in pools)
    is_cured = all(cures.sizes(record, process, pool) for pool in pools) and not is_asked_by_code(record, process)
    fix = cures.steps(is_cured, "ask for fewer threads:", *limits, "# or lift the limit:", lift)
    return Fit(threads, f"A count of {threads} fits.", evidence, fix, is_cured)


def is_asked_by_code(record: Record, process: Process) -> bool:
    """A region that never began is a site too, but its request is known only by the threads that it got."""
    most = record.budget_of(process).logical_cpus or 0
    return any(use.peak_threads >= most for use in process.pools if measures.is_pool(use))
