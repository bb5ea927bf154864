"""Whether each part of `unspin run` would reach a process, given how that process was started and set up."""

import re
from collections.abc import Mapping, Sequence

from unspin.catalog import KMP_RUNTIMES, POOLS
from unspin.catalog.openmp import BINDING_VARIABLES, HARDWARE_SUBSETS, MAX_KMP_RUNTIMES, UNBOUND_WORDS
from unspin.launch.caveat import why_llvm_keeps_its_regions
from unspin.plan.environment import KEEP_OPENBLAS, NO_FOLDING, is_disabled, is_switched_on
from unspin.record.model import UNSPIN, PoolUse, Process, Record
from unspin.rules._shared import measures
from unspin.rules._shared.languages import language_of

# Python's -I, -E or -S, after any of its other options.
_SKIPS_SITECUSTOMIZE = re.compile(r"(?:-[bBdiOPqRsuvx]+ |-[WX] ?\S+ )*-[bBdiOPqRsuvx]*[IES]")


# The whole fix where folding is the cure: a lower count would change the bits, and waste the CPUs when they are free.
BY_FOLDING = "unspin run YOUR_COMMAND"


def steps(is_cured: bool, *by_hand: str, flags: Sequence[str] = ()) -> str:
    """A fix. `by_hand` starts with the words of a comment, and `unspin run` goes before it where that would work."""
    first, *rest = by_hand
    if is_cured:
        return "\n".join([" ".join(["unspin run", *flags, "YOUR_COMMAND"]), f"# or {first}", *rest])
    return "\n".join([f"# {first[0].upper()}{first[1:]}", *rest])


def is_reached(record: Record, process: Process) -> bool:
    """Whether unspin's library would be new to it. Where the observer could not follow, that could not either."""
    if process.on_unspin or is_disabled({**record.variables, **process.variables}):
        return False
    return record.kind != "command" or any(each.observed for each in (process, *measures.forebears(record, process)))


def serves(record: Record, process: Process | None, pool: str) -> bool:
    """Whether this OpenMP runtime's regions would run on unspin's. Without a process, for an environment."""
    if process and not is_reached(record, process):
        return False
    if pool == "gnu-openmp":
        return True
    variables = measures.final_variables(record, process) if process else record.variables
    if pool == "intel-openmp" and _binds_threads(variables, *HARDWARE_SUBSETS):
        return False
    copies = [library for library in process.libraries if library.openmp in ("llvm", "intel")] if process else []
    return pool in KMP_RUNTIMES and len(copies) <= MAX_KMP_RUNTIMES and not why_llvm_keeps_its_regions(variables)


def _binds_threads(variables: Mapping[str, str], *others: str) -> bool:
    values = (variables.get(name, "").strip().lower() for name in (*BINDING_VARIABLES, *others))
    return any(value not in ("", *UNBOUND_WORDS) for value in values)


def _allows_folding(record: Record, process: Process) -> bool:
    variables = measures.final_variables(record, process)
    if language_of(process) == "java":
        return False  # a JVM can stop every thread by a signal
    return not (is_switched_on(NO_FOLDING, variables) or _binds_threads(variables))


def folds(record: Record, process: Process, pool: str) -> bool:
    """Whether this pool's teams would run on no more threads than the work and the free CPUs justify."""
    if pool in POOLS and (cure := POOLS[pool].cure) and cure.folds:
        return cures_openblas(record, process) and not is_switched_on(NO_FOLDING, process.variables)
    is_adaptive = serves(record, process, pool) and not measures.wait_settings(record, process)
    return is_adaptive and _allows_folding(record, process)


def is_folded(record: Record, process: Process, pool: str) -> bool:
    """Whether they already do."""
    return pool == UNSPIN and _allows_folding(record, process)


def is_cheap(record: Record, process: Process, pool: str, threads_per_cpu: float) -> bool:
    """Whether the pool runs under unspin, which lets it have so many threads because they cost little."""
    most = POOLS[pool].cheap_threads_per_cpu if pool in POOLS else None
    if most and process.on_unspin and not is_switched_on(KEEP_OPENBLAS, process.variables):
        return threads_per_cpu <= most
    return is_folded(record, process, pool)


def cures_openblas(record: Record, process: Process) -> bool:
    return is_reached(record, process) and not is_switched_on(KEEP_OPENBLAS, process.variables)


def hooks_python(record: Record, process: Process) -> bool:
    return (
        is_reached(record, process)
        and language_of(process) == "python"
        and not _SKIPS_SITECUSTOMIZE.match(" ".join(process.command[1:16]))
    )


def mends(record: Record, process: Process, pool: str) -> bool:
    """Whether the part of `unspin run` that changes how this pool waits, forks or takes callers would be in place."""
    if measures.is_openmp(pool):
        return serves(record, process, pool)
    if measures.has_wait_loops(pool):
        return cures_openblas(record, process)
    return hooks_python(record, process)


def eases(record: Record, process: Process, use: PoolUse) -> bool:
    """Whether this pool worked, and would wait in another way."""
    adapts = measures.is_openmp(use.pool) or (use.pool in POOLS and POOLS[use.pool].cure is not None)
    return adapts and use.active_seconds > 0 and mends(record, process, use.pool)


def sizes(record: Record, process: Process, pool: str) -> bool:
    """Whether the pool would start with unspin's count. The user's own always wins."""
    if pool not in POOLS or not is_reached(record, process):
        return False
    entry, variables = POOLS[pool], measures.final_variables(record, process)
    if entry.count_from(variables) or variables.get("OMP_NUM_THREADS") or variables.get("UNSPIN_THREADS"):
        return False
    needs_python = "OMP_NUM_THREADS" not in entry.count_names and not entry.sized_natively
    return not needs_python or (bool(entry.sized_by or entry.hook) and hooks_python(record, process))
