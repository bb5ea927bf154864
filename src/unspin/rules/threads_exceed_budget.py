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
    title="More threads than the quota, mask or allocation allows",
    what="A pool runs more threads than its process's cgroup quota, affinity mask or batch allocation can run at once.",
    why="OpenMP runtimes and OpenBLAS ignore quotas and schedulers, and size themselves to the host. The extra threads "
    "spend the quota by spinning, and the kernel then stops the whole process until the next period begins.",
    fix="`unspin run` folds OpenMP's teams to fit a quota or a mask, whatever their size, and lowers the default "
    "counts that would still cost. Otherwise set the count to the figure that `unspin budget` prints.",
    source="Documentation/scheduler/sched-bwc.rst in Linux, and config/linux/proc.c in libgomp",
    check=check,
    explains=("spin-waste", "pools-fight", "crowded-openblas", "crowded-ggml"),
)
