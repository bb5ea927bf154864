"""Finds a library whose own waits spin for threads that have no CPU, for the rules that name such a library."""

from collections.abc import Iterator

from unspin.record.model import Library, PoolUse, Process, Record
from unspin.rules._shared import counts, cures, measures
from unspin.rules._shared.rule import Finding
from unspin.words import share

# Alone, a team that is not evenly loaded spins too. The fault is that and a lack of CPUs together.
_LEAST_SPIN_SECONDS = 0.2
_LEAST_SHARE_SPINNING = 0.2
_LEAST_SHARE_WAITING = 0.25
BY_ONE_THREAD = "use one thread, which can change rounding:"


def crowded_waits(record: Record, rule: str, pools: tuple[str, ...]) -> Iterator[Finding]:
    return measures.as_one(
        _finding(record, rule, process, library)
        for process in record.processes
        for library in process.libraries
        if library.pool in pools and spins_in_a_crowd(process, library.call_spin_seconds or 0.0)
    )


def spins_in_a_crowd(process: Process, spin_seconds: float) -> bool:
    is_spinning = spin_seconds >= max(_LEAST_SPIN_SECONDS, _LEAST_SHARE_SPINNING * process.cpu_seconds)
    return is_spinning and without_cpu(process) >= _LEAST_SHARE_WAITING * process.cpu_seconds


def without_cpu(process: Process) -> float:
    return max(process.wait_seconds, process.throttled_seconds)


def _finding(record: Record, rule: str, process: Process, library: Library) -> Finding:
    spin = library.call_spin_seconds or 0.0
    pool = library.pool
    wanted = process.cpu_seconds + without_cpu(process)
    by_hand = counts.lower(record, process, PoolUse(pool=pool, library=library.name), 1)
    is_cured = cures.cures_openblas(record, process)
    return Finding(
        rule=rule,
        severity="warning",
        summary=f"{measures.title(pool)} spends {spin / max(process.cpu_seconds, spin):.0%} of the CPU time "
        "spinning for threads that have no CPU.",
        evidence=(
            f"In {measures.process_name(process)}, threads spin for each other inside calls of {library.name}.",
            f"Meanwhile they went without a CPU for {share(without_cpu(process), wanted)} of the time.",
        ),
        fix=cures.steps(is_cured, BY_ONE_THREAD, by_hand),
        cost_seconds=spin + without_cpu(process),
        cured_by_run=is_cured,
        pids=(process.pid,),
    )
