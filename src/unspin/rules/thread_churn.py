from collections.abc import Iterator

from unspin.catalog import POOLS
from unspin.record.model import PoolUse, Process, Record
from unspin.rules._shared import cures, measures
from unspin.rules._shared.languages import advice
from unspin.rules._shared.rule import Finding, Rule

# From outside, only the threads that are alive at a sample can be counted.
_FEWEST_THREADS = {True: 100, False: 8}
_FEWEST_PER_SECOND = {True: 10, False: 2}
# A program's own short-lived threads are usually meant, so it takes many more of them.
_OWN_THREADS_FACTOR = 10


def check(record: Record) -> Iterator[Finding]:
    uses = ((process, use) for process in record.processes for use in process.pools)
    return measures.as_one(_finding(record, process, use) for process, use in uses if _churns(process, use))


def _churns(process: Process, use: PoolUse) -> bool:
    if measures.has_brief_threads(use.pool):
        return False  # no setting changes that, and it costs little
    factor = 1 if use.pool in POOLS or not process.observed else _OWN_THREADS_FACTOR
    fewest = max(_FEWEST_THREADS[process.observed] * factor, 2 * use.peak_threads)
    rate = use.short_lived / measures.lifetime(process)
    return use.short_lived >= fewest and rate >= _FEWEST_PER_SECOND[process.observed] * factor


def _finding(record: Record, process: Process, use: PoolUse) -> Finding:
    at_least = "" if process.observed else "at least "
    seconds = measures.lifetime(process)
    evidence = [
        f"{measures.pool_name(use)} created {at_least}{use.created:,} threads in {seconds:.1f} s in "
        f"{measures.process_name(process)}, and never had more than {use.peak_threads:,} at once."
    ]
    if use.creation_seconds:
        evidence.append(f"Their creators spent {use.creation_seconds:.2f} s in pthread_create.")
    sizes = {size for site in measures.sites_of(process, use) for size in (site.team_min, site.team_max) if size > 1}
    if len(sizes) > 1:
        evidence.append(
            f"Team sizes vary from {min(sizes)} to {max(sizes)}; libgomp ends the surplus threads each time."
        )
    # With one team size, the threads come from callers that come and go, or from nested teams.
    by_team_size = use.pool == "gnu-openmp" and (len(sizes) > 1 or not process.observed)
    is_cured = by_team_size and cures.serves(record, process, use.pool)
    if by_team_size:
        fix = cures.steps(is_cured, "keep every team the same size; for MKL:", "export MKL_DYNAMIC=false")
    elif use.pool == "openblas":
        fix = "# OpenBLAS rebuilds its pool after every fork: fork less often, or\nexport OPENBLAS_NUM_THREADS=1"
    else:
        fix = cures.steps(False, advice("lasting-callers", process))
        fix += "\n# If regions nest:\nexport OMP_MAX_ACTIVE_LEVELS=1" if measures.is_openmp(use.pool) else ""
    return Finding(
        rule=RULE.name,
        severity="warning" if use.pool in POOLS else "info",
        summary=f"Threads are ended and created again, {at_least}{use.short_lived / seconds:,.0f} times a second, by "
        f"{measures.title(use.pool)}.",
        evidence=tuple(evidence),
        fix=fix,
        cost_seconds=use.creation_seconds + measures.spin_seconds(process, use) if process.observed else None,
        cured_by_run=is_cured,
        pids=(process.pid,),
    )


RULE = Rule(
    name="thread-churn",
    title="Threads are ended and created again",
    what="A library keeps creating threads that end within a second.",
    why="GNU OpenMP ends its spare threads whenever a team is smaller than the last, and creates them again for the "
    "next large one. MKL varies its team size, so a small network can pay for new threads in every layer. Short-lived "
    "callers, nested regions and frequent forks have the same effect.",
    fix="`unspin run` keeps the spare threads. Otherwise use one team size throughout, and call from long-lived "
    "threads.",
    source="team.c in libgomp, and PyTorch issues 13757 and 32008",
    check=check,
    explains=("spin-waste", "crowded-openmp", "tiny-regions", "threads-exceed-cores", "threads-exceed-budget"),
)
