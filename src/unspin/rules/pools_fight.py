from collections.abc import Iterator

from unspin.record.model import PoolUse, Process, Record
from unspin.rules._shared import counts, cures, measures
from unspin.rules._shared.rule import Finding, Rule

_LEAST_SHARE_OF_RUN = 0.05


def check(record: Record) -> Iterator[Finding]:
    found = []
    for process in record.processes:
        least = max(measures.BRIEF_SECONDS, _LEAST_SHARE_OF_RUN * measures.lifetime(process))
        rivals = [use for use in process.pools if measures.is_pool(use) and use.overlap_seconds >= least]
        if len(rivals) > 1:
            found.append(_finding(record, process, rivals))
    return measures.as_one(found)


def _finding(record: Record, process: Process, rivals: list[PoolUse]) -> Finding:
    titles = list(dict.fromkeys(measures.title(use.pool) for use in rivals))
    who = " and ".join(titles) if len(titles) > 1 else f"{len(rivals)} copies of {titles[0]}"
    overlap = sorted(use.overlap_seconds for use in rivals)[-2]
    evidence = [
        f"For {overlap:.1f} s of {measures.lifetime(process):.1f} s they wanted CPUs at once in "
        f"{measures.process_name(process)}, more than it has ({record.budget_of(process).reason})."
    ]
    loads = {event.name: event for event in record.events_of(process, "load")}
    for use in rivals:
        loaded = f" It was loaded {measures.moment(loads[use.library])}." if use.library in loads else ""
        evidence.append(f"The threads of {measures.pool_name(use)} {measures.waiting(use)}.{loaded}")
        evidence += measures.spin_evidence(process, use)
    spinners = [step for use in rivals if (step := measures.stop_spinning(use.pool))]
    # A way to wait that the user has chosen stays.
    is_chosen = bool(measures.wait_settings(record, process))
    is_curable = (
        len(spinners) == len(rivals) and not is_chosen and all(cures.mends(record, process, use.pool) for use in rivals)
    )
    share = max(1, record.budget_of(process).threads // len(rivals))
    steps = dict.fromkeys(spinners or [counts.lower(record, process, use, share) for use in rivals])
    if is_chosen and spinners:
        # These win over the variables that follow.
        steps = {f"unset {' '.join(measures.wait_settings(record, process))}": None} | steps
    how = "stop the idle pools' spinning:" if spinners else "divide the CPUs between the pools:"
    return Finding(
        rule=RULE.name,
        severity="warning",
        summary=f"{who} keep separate pools that take the CPUs from each other.",
        evidence=tuple(evidence),
        fix=cures.steps(is_curable, how, *steps),
        cost_seconds=sum(use.wait_seconds + measures.spin_seconds(process, use) for use in rivals),
        cured_by_run=is_curable,
        pids=(process.pid,),
    )


RULE = Rule(
    name="pools-fight",
    title="Two pools compete for the CPUs",
    what="Several pools in one process want CPUs at the same time, and together want more than there are.",
    why="Each pool is as large as the machine, and keeps spinning after its work. When a program alternates between "
    "NumPy and PyTorch, for example, the idle pool holds the CPUs that the other needs.",
    fix="`unspin run` shortens the idle spinning. Otherwise set the variables that the finding gives, or do the work "
    "in one library.",
    source="driver/others/blas_server.c in OpenBLAS, and config/linux/wait.h in libgomp",
    check=check,
    explains=("spin-waste", "crowded-openmp", "tiny-regions", "crowded-openblas"),
)
