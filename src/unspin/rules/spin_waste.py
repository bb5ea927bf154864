from collections.abc import Iterator

from unspin.record.model import PoolUse, Process, Record
from unspin.rules._shared import cures, measures
from unspin.rules._shared.rule import Finding, Rule
from unspin.words import share

# LLVM's workers spin for 0.2 s after their last region, which alone is no fault.
_LEAST_SPIN_SECONDS_PER_WORKER = 0.3
_LEAST_SHARE_OF_WORKERS = 0.6
_LEAST_SHARE_OF_PROCESS = 0.15


def check(record: Record) -> Iterator[Finding]:
    uses = measures.pools_in_use(record)
    return measures.as_one(_finding(record, process, use) for process, use in uses if _wastes(process, use))


def _wastes(process: Process, use: PoolUse) -> bool:
    return measures.is_openmp(use.pool) and (use.spin_seconds or 0.0) >= max(
        _LEAST_SPIN_SECONDS_PER_WORKER * max(use.busy_threads, 1),
        _LEAST_SHARE_OF_WORKERS * use.cpu_seconds,
        _LEAST_SHARE_OF_PROCESS * process.cpu_seconds,
    )


def _finding(record: Record, process: Process, use: PoolUse) -> Finding:
    spin = use.spin_seconds or 0.0
    variables = measures.final_variables(record, process)
    settings = measures.wait_settings(record, process)
    sites = measures.sites_of(process, use)
    evidence = [
        f"The workers of {measures.pool_name(use)} in {measures.process_name(process)} spent "
        f"{share(spin, process.cpu_seconds)} of the process's CPU time between regions.",
        f"{sum(site.parallel_calls for site in sites):,} parallel regions took "
        f"{sum(site.seconds for site in sites):.2f} s of {measures.lifetime(process):.2f} s.",
        *(f"{name}={variables[name]} sets how they wait." for name in settings),
    ]
    by_hand = measures.stop_spinning(use.pool) or "export OMP_WAIT_POLICY=PASSIVE"  # which every runtime reads
    steps = [f"unset {' '.join(settings)}"] if settings else []
    is_served = cures.serves(record, process, use.pool)
    steps.append(cures.steps(is_served, "stop all spinning, at some cost to short regions:", by_hand))
    return Finding(
        rule=RULE.name,
        severity="warning",
        summary=f"{measures.title(use.pool)}'s workers spend {spin / max(use.cpu_seconds, spin):.0%} of their CPU time "
        "spinning.",
        evidence=tuple(evidence),
        fix="\n".join(steps),
        cost_seconds=measures.spin_seconds(process, use),
        cured_by_run=is_served and not settings,
        pids=(process.pid,),
    )


RULE = Rule(
    name="spin-waste",
    title="Workers spin more than they work",
    what="OpenMP's workers spend most of their CPU time waiting between regions.",
    why="An idle worker spins in case more work comes soon, and under `OMP_WAIT_POLICY=ACTIVE` it hardly ever stops. "
    "That takes CPU time and power from everything else.",
    fix="`unspin run` spins only where that has paid off before. `OMP_WAIT_POLICY=PASSIVE` stops all spinning, but "
    "slows programs with many short regions.",
    source="env.c and config/linux/wait.h in libgomp, and kmp.h in LLVM",
    check=check,
    explains=("crowded-openmp",),
)
