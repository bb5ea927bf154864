from collections.abc import Iterator

from unspin.record.model import Record
from unspin.rules._shared import measures
from unspin.rules._shared.rule import Finding, Rule
from unspin.rules._shared.team_limits import oversized_pools
from unspin.system.allocation import SCHEDULERS


def check(record: Record) -> Iterator[Finding]:
    return measures.as_one(oversized_pools(record, RULE.name, ("quota", "affinity", *SCHEDULERS)))


RULE = Rule(
    name="threads-exceed-budget",
    title="More threads than the CPU limit allows",
    what="A pool runs more threads than a container's quota, an affinity mask or a batch allocation can run at once.",
    why="OpenMP and OpenBLAS ignore quotas and batch schedulers, and size themselves for the whole host. The extra "
    "threads use up the quota by spinning, and the kernel then pauses the whole process.",
    fix="`unspin run` fits the pools to the limit. Otherwise set the thread count to the figure that `unspin budget` "
    "prints.",
    source="Documentation/scheduler/sched-bwc.rst in Linux, and config/linux/proc.c in libgomp",
    check=check,
    explains=("spin-waste", "pools-fight", "crowded-openblas", "crowded-ggml"),
)
