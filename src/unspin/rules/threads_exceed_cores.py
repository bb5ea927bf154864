from collections.abc import Iterator

from unspin.record.model import Record
from unspin.rules._shared import counts, measures
from unspin.rules._shared.rule import Finding, Rule
from unspin.rules._shared.team_limits import oversized_pools
from unspin.words import share


def check(record: Record) -> Iterator[Finding]:
    return measures.as_one([*oversized_pools(record, RULE.name, ("cores",)), *_on_efficiency_cores(record)])


def _on_efficiency_cores(record: Record) -> Iterator[Finding]:
    for process, use in measures.pools_in_use(record):
        budget, team = record.budget_of(process), measures.team_size(process, use)
        fast = (budget.physical_cores or 0) - budget.efficiency_cores
        if (
            budget.efficiency_cores
            and 0 < fast < team <= budget.threads
            and use.active_seconds >= measures.BRIEF_SECONDS
        ):
            spin = measures.spin_seconds(process, use)
            yield Finding(
                rule=RULE.name,
                severity="info",
                summary=f"{measures.title(use.pool)} runs {team} threads, and only {fast} cores are performance cores.",
                evidence=(
                    f"{budget.efficiency_cores} cores are efficiency cores, and an even split waits for the slowest.",
                    f"{measures.pool_name(use)} spent {share(spin, use.cpu_seconds)} of its CPU time spinning.",
                ),
                fix=f"# Compare with:\n{counts.lower(record, process, use, fast)}",
                cost_seconds=spin,
                pids=(process.pid,),
            )


RULE = Rule(
    name="threads-exceed-cores",
    title="More threads than physical cores",
    what="A pool has more threads than the machine has physical cores, or than it has performance cores. Using "
    "hyper-threads is a warning only if time is seen to be lost.",
    why="Most pools count logical CPUs. Two hyper-threads share one core, so the second adds little, and its spinning "
    "slows the first.",
    fix="Set the count to the number of physical cores, as `unspin run` does by default. `unspin tune` measures "
    "whether fewer are better still.",
    source="config/linux/proc.c in libgomp, and driver/others/memory.c in OpenBLAS",
    check=check,
    explains=("spin-waste", "pools-fight", "crowded-openblas", "crowded-ggml"),
)
