from collections.abc import Iterator

from unspin.record.model import Record
from unspin.rules._shared import counts, cures, measures
from unspin.rules._shared.rule import Finding, Rule
from unspin.system.allocation import SCHEDULERS

_EXCESS = 1.25
_LEAST_SHARE_OF_RUN = 0.05


def check(record: Record) -> Iterator[Finding]:
    active = [
        (process, use) for process, use in measures.pools_in_use(record) if use.active_seconds >= measures.BRIEF_SECONDS
    ]
    workers = {process.pid: process for process, _ in active}
    if len(workers) < 2 or record.run is None:
        return
    # A worker's own mask may be its share already, so only a quota of theirs replaces the root's budget.
    budgets = [record.budget_of(process) for process in workers.values()]
    budget = record.budget_of(record.processes[0])
    if all(own.limited_by == "quota" for own in budgets):
        budget = max(budgets, key=lambda own: own.threads)

    seconds = demand = waiting = at_once = start = 0.0
    for sample in record.samples:
        length, start = max(sample.time - start, 0.0), sample.time
        wanted = sum(sample.cpus.values()) + sample.waiting
        is_measured = sample.time > (record.run.ready or 0)
        if is_measured and sample.pooled_processes >= 1.5 and wanted >= _EXCESS * budget.threads:
            seconds += length
            demand += wanted * length
            waiting += sample.waiting * length
            at_once = max(at_once, sample.pooled_processes)
    if seconds < max(measures.BRIEF_SECONDS, _LEAST_SHARE_OF_RUN * record.run.measured_seconds):
        return

    count = max(2, round(at_once))
    share = max(1, budget.threads // count)
    process, use = max(active, key=lambda pair: pair[1].cpu_seconds)
    team = measures.team_size(process, use)
    if all(
        cures.is_cheap(record, each, use.pool, count * measures.team_size(each, use) / budget.threads)
        for each, use in active
    ):
        return
    # The runtime does not know a scheduler's allocation.
    unfolded = [
        (each, use)
        for each, use in active
        if budget.limited_by in SCHEDULERS
        or not (cures.folds(record, each, use.pool) or cures.is_folded(record, each, use.pool))
    ]
    limits = dict.fromkeys(counts.lower(record, each, use, share) for each, use in unfolded)
    # A count in the program's code wins over a share.
    is_cured = all(
        cures.sizes(record, each, measures.sizing_pool(each, use))
        and measures.team_size(each, use) <= (budget.logical_cpus or team)
        and not counts.is_set_in_code(record, each, use, share)
        for each, use in unfolded
    )
    flags = ("--workers", str(count)) if unfolded else ()
    yield Finding(
        rule=RULE.name,
        severity="warning",
        summary=f"{count} processes each run a pool of up to {team} threads on {budget.reason}.",
        evidence=(
            f"For {seconds:.1f} s of {record.run.measured_seconds:.1f} s, on average {demand / seconds:.1f} threads "
            f"wanted a CPU and {waiting / seconds:.1f} had to wait.",
            f"In {measures.process_name(process)}, the threads of {measures.pool_name(use)} {measures.waiting(use)}.",
            *measures.spin_evidence(process, use),
        ),
        fix=cures.steps(is_cured, "give each worker its share:", *limits, flags=flags)
        if unfolded
        else cures.BY_FOLDING,
        cost_seconds=waiting + sum(measures.spin_seconds(process, use) for process, use in active),
        cured_by_run=is_cured,
        run_flags=flags if is_cured else (),
        pids=tuple(sorted(workers)),
    )


RULE = Rule(
    name="oversubscribed-workers",
    title="Every worker process uses the whole machine",
    what="Several processes run their pools at once, and together want clearly more CPUs than the budget.",
    why="Each process sizes its pools as if it were alone. Their threads then spin while they wait for others that "
    "have no CPU.",
    fix="`unspin run` fits OpenMP's work to the free CPUs, with the same results. For other pools, give each of N "
    "workers its share, with `unspin run --workers N` or each pool's variable.",
    source="env.c and config/linux/wait.h in libgomp",
    check=check,
    explains=("spin-waste", "crowded-openmp", "tiny-regions", "pools-fight", "crowded-openblas", "crowded-ggml"),
)
