from collections.abc import Iterator

from unspin.record.model import UNSPIN, PoolUse, Process, Record
from unspin.rules._shared import counts, cures, measures
from unspin.rules._shared.crowded_waits import BY_ONE_THREAD, spins_in_a_crowd, without_cpu
from unspin.rules._shared.rule import Finding, Rule
from unspin.words import share


def check(record: Record) -> Iterator[Finding]:
    return measures.as_one(
        _finding(record, process, use)
        for process, use in measures.pools_in_use(record)
        if measures.is_openmp(use.pool)
        and use.pool != UNSPIN
        and 1 < measures.team_size(process, use) <= record.budget_of(process).threads
        and sum(site.seconds for site in measures.sites_of(process, use)) >= measures.BRIEF_SECONDS
        and spins_in_a_crowd(process, measures.spin_seconds(process, use))
    )


def _finding(record: Record, process: Process, use: PoolUse) -> Finding:
    spin, lacked = measures.spin_seconds(process, use), without_cpu(process)
    slowest = max(measures.sites_of(process, use), key=lambda site: site.seconds)
    is_cured = cures.folds(record, process, use.pool)
    return Finding(
        rule=RULE.name,
        severity="warning",
        summary=f"{measures.title(use.pool)} spends at least {share(spin, process.cpu_seconds)} of the CPU time "
        "spinning, on CPUs that other work wants too.",
        evidence=(
            f"The threads of {measures.process_name(process)} went without a CPU for "
            f"{share(lacked, process.cpu_seconds + lacked)} of the time.",
            f"The region that took longest is {measures.site_name(slowest)}.",
        ),
        fix=cures.steps(is_cured, BY_ONE_THREAD, counts.lower(record, process, use, 1)),
        cost_seconds=spin + use.wait_seconds,
        cured_by_run=is_cured,
        pids=(process.pid,),
    )


RULE = Rule(
    name="crowded-openmp",
    title="OpenMP spins for threads that have no CPU",
    what="A team fits the budget, but spends much of its CPU time spinning while other work holds the CPUs.",
    why="A region ends only when every thread has done its part. If one of them is not running, the others spin until "
    "it is.",
    fix="`unspin run` does the team's work on the CPUs that are free, with the same results. Otherwise use one thread.",
    source="config/linux/wait.h in libgomp, and kmp_wait_release.h in LLVM",
    check=check,
)
