"""The CPUs that a named placement leaves to a program. All lie inside the present affinity mask."""

from unspin.system.budget import Budget
from unspin.system.topology import Cpus

PLACEMENTS = ("cores", "siblings", "numa", "performance")


def cpus_for(placement: str, budget: Budget, threads: int | None = None) -> Cpus | None:
    """The narrowed mask, or None where the placement changes nothing on this machine."""
    chosen: list[int]
    if placement == "cores":
        chosen = [core[0] for core in budget.cores]
    elif placement == "siblings":
        packed = [cpu for core in sorted(budget.cores, key=len, reverse=True) for cpu in core]
        chosen = packed[: threads or budget.threads] if len(packed) > len(budget.cores) else []
    elif placement == "numa":
        chosen = max([[], *(list(node.cpus) for node in budget.numa_nodes)], key=len)
    else:
        chosen = [cpu for cpu in budget.affinity if cpu not in budget.efficiency_cpus]
    return tuple(sorted(chosen)) if 0 < len(chosen) < len(budget.affinity) else None


def useful_placements(budget: Budget) -> tuple[str, ...]:
    """Those that make a difference on this machine."""
    return tuple(name for name in PLACEMENTS if cpus_for(name, budget))


def cores_among(cpus: Cpus, budget: Budget) -> int:
    return sum(not set(core).isdisjoint(cpus) for core in budget.cores) or len(cpus)
