from collections.abc import Iterator

from unspin.record.model import PoolUse, Process, Record
from unspin.rules._shared import counts, cures, measures
from unspin.rules._shared.rule import Finding, Rule
from unspin.words import share

_FEWEST_CALLS = 200
# On a crowded machine each call waits for a whole time slice, and far fewer do as much harm.
_FEWEST_SLOW_CALLS = 40
_LEAST_SPIN_SECONDS = 0.05
_LEAST_SHARE_OF_CPU = 0.05
_ONE_THREAD = "# Use one thread, if the program has no large operations:"


def check(record: Record) -> Iterator[Finding]:
    found = (_judge(record, process, use) for process, use in measures.pools_in_use(record))
    return measures.as_one(finding for finding in found if finding)


def _judge(record: Record, process: Process, use: PoolUse) -> Finding | None:
    sites = measures.sites_of(process, use)
    tiny, calls = sum(site.tiny_calls for site in sites), sum(site.parallel_calls for site in sites)
    spin, work = measures.spin_seconds(process, use), sum(site.work_seconds for site in sites)
    is_slow = sum(site.seconds for site in sites if site.tiny_calls > site.calls / 2) >= measures.BRIEF_SECONDS
    fewest = _FEWEST_SLOW_CALLS if is_slow else _FEWEST_CALLS
    # Tiny regions that follow one another closely still gain from a team that is already awake.
    if tiny < max(fewest, calls / 2) or spin < max(work, _LEAST_SPIN_SECONDS):
        return None
    if cures.is_folded(record, process, use.pool):
        return None
    worst = max(sites, key=lambda site: site.tiny_calls)
    per_call = worst.work_seconds / max(worst.parallel_calls, 1)
    is_cured = cures.folds(record, process, use.pool)
    return Finding(
        rule=RULE.name,
        severity="warning" if spin >= _LEAST_SHARE_OF_CPU * process.cpu_seconds else "info",
        summary=f"About {tiny:,} parallel regions hold too little work to share, and keep a whole team spinning.",
        evidence=(
            f"One region ran {worst.parallel_calls:,} times on up to {worst.team_max} threads, with "
            f"{per_call * 1e6:.0f} µs of work in all each time: {measures.site_name(worst)}.",
            f"In {measures.process_name(process)}, {share(spin, spin + work)} of the CPU time of "
            f"{measures.pool_name(use)} went to spinning.",
        ),
        fix=cures.BY_FOLDING if is_cured else f"{_ONE_THREAD}\n{counts.lower(record, process, use, 1)}",
        cost_seconds=spin,
        cured_by_run=is_cured,
        pids=(process.pid,),
    )


RULE = Rule(
    name="tiny-regions",
    title="Parallel regions with too little work",
    what="Most of the program's regions hold only microseconds of work, and the team spins for longer than it works.",
    why="Waking a team costs about as much as such a region saves. PyTorch uses its whole team for operations on more "
    "than 32,768 elements, so a loop of small copies can keep every core busy for no gain.",
    fix="`unspin run` runs small regions on the calling thread, and keeps the team for large ones. Otherwise use one "
    "thread, or batch the operations.",
    source="aten/src/ATen/ParallelOpenMP.h in PyTorch, and config/linux/wait.h in libgomp",
    check=check,
    explains=("spin-waste", "crowded-openmp"),
)
