from collections.abc import Iterator

from unspin.catalog import POOLS
from unspin.record.model import PoolUse, Process, Record
from unspin.rules._shared import counts, cures, measures
from unspin.rules._shared.languages import advice
from unspin.rules._shared.rule import Finding, Rule

# Fewer are common and mostly take turns: PyTorch's main and autograd threads, for one.
_MANY_CALLERS = 4


def check(record: Record) -> Iterator[Finding]:
    found = (
        _judge(record, process, use) for process, use in measures.pools_in_use(record) if measures.is_openmp(use.pool)
    )
    return measures.as_one(finding for finding in found if finding)


def _judge(record: Record, process: Process, use: PoolUse) -> Finding | None:
    budget = record.budget_of(process)
    callers = use.creators if process.observed else _likely_callers(record, process, use)
    team = -(-use.peak_threads // max(callers, 1)) + 1
    is_hoard = callers >= _MANY_CALLERS and use.peak_threads >= 2 * budget.threads
    is_crowd = min(callers, process.peak_callers) > 1 and process.peak_callers * team > budget.threads
    is_folded = cures.is_folded(record, process, use.pool)
    is_slowed = is_crowd and use.active_seconds >= measures.BRIEF_SECONDS and not is_folded
    if not is_hoard and not is_slowed:
        return None
    evidence = [
        f"{measures.pool_name(use)} had {use.peak_threads:,} workers in {measures.process_name(process)}, on "
        f"{budget.reason}.",
        f"At most {process.peak_callers} of the {callers} callers ran a region at once."
        if process.observed
        else "The callers cannot be seen from outside; their number is inferred from the threads' counts.",
    ]
    share = max(1, budget.threads // max(process.peak_callers if process.peak_callers > 1 else callers, 1))
    one_caller, folds = advice("one-caller", process), cures.folds(record, process, use.pool)
    if folds or is_folded:
        fewer = [f"# To keep fewer threads, {one_caller}"] if is_hoard else []
        fix = "\n".join([cures.BY_FOLDING, *fewer] if folds and is_crowd else fewer)
    else:
        fix = f"{counts.lower(record, process, use, share)}\n# or {one_caller}"
    return Finding(
        rule=RULE.name,
        severity="info" if is_folded else "warning",
        summary=f"{'' if process.observed else 'Up to '}{callers} threads call into OpenMP, and each keeps a pool "
        f"of its own: the process has {process.peak_threads:,} threads.",
        evidence=tuple(evidence),
        fix=fix,
        cured_by_run=folds and is_crowd,
        cost_seconds=use.wait_seconds + measures.spin_seconds(process, use),
        pids=(process.pid,),
    )


def _likely_callers(record: Record, process: Process, use: PoolUse) -> int:
    chosen = POOLS["gnu-openmp"].count_from(process.variables)
    team = chosen[1] if chosen else record.budget_of(process).logical_cpus or use.peak_threads + 1
    own_threads = 1 + sum(
        other.peak_threads for other in process.pools if other.library and not measures.is_pool(other)
    )
    return min(own_threads, use.peak_threads // max(team - 1, 1))


RULE = Rule(
    name="pool-per-caller",
    title="Every calling thread has its own OpenMP pool",
    what="Many of the program's threads each keep OpenMP workers, or several use theirs at once on too few CPUs.",
    why="OpenMP gives separate workers to each thread that calls it. A server with 40 request threads on 32 cores ends "
    "up with over 1,200 threads.",
    fix="Under `unspin run`, simultaneous requests share the CPUs. Otherwise use one OpenMP thread for each request, "
    "or do all numerical work in one thread.",
    source="team.c in libgomp",
    check=check,
    explains=(
        "spin-waste",
        "crowded-openmp",
        "tiny-regions",
        "pools-fight",
        "threads-exceed-cores",
        "threads-exceed-budget",
    ),
)
