"""The budget and the thread limit of a watched process, which may differ from ours."""

from collections.abc import Mapping

from unspin.system import cgroups, procfs, topology
from unspin.system.allocation import read_allocation
from unspin.system.budget import Budget, read_budget
from unspin.system.files import SystemFiles

_MAX_KEPT_BUDGETS = 256


class Budgets:
    """Reads the topology once for all the processes that share their cgroups and CPUs."""

    def __init__(self) -> None:
        self._known: dict[object, Budget] = {}

    def of(self, pid: int, cpus: frozenset[int], variables: Mapping[str, str]) -> Budget | None:
        """`cpus` are those of all its threads, since OpenMP's binding leaves the main thread only one."""
        groups = procfs.cgroup_membership(pid)
        # A scheduler's variables name hosts and files, so a record's lack most of them.
        environ = procfs.environment(pid) or variables
        key = (groups, cpus, read_allocation(SystemFiles(pid=pid), environ))
        if key not in self._known:
            budget = read_budget(pid=pid, environ=environ)
            found = procfs.stat(pid)
            # A process that ended meanwhile has left its cgroups.
            if not found or found.has_ended or groups != procfs.cgroup_membership(pid):
                return None
            if len(self._known) >= _MAX_KEPT_BUDGETS:
                self._known.clear()
            self._known[key] = _widened(budget, cpus) if cpus - set(budget.affinity) else budget
        return self._known[key]


def _widened(budget: Budget, cpus: frozenset[int]) -> Budget:
    cores = topology.group_by_core(SystemFiles(), cpus) or ()
    limits = [("affinity" if len(cpus) < (budget.online_cpus or 0) else "cores", len(cores) or len(cpus))]
    if budget.quota:
        limits.append(("quota", max(1, int(budget.quota.cpus))))
    if budget.allocation:
        limits.append((budget.allocation.scheduler, budget.allocation.cpus))
    limited_by, threads = min(limits, key=lambda limit: limit[1])
    return budget._replace(
        threads=threads,
        limited_by=limited_by,
        logical_cpus=len(cpus),
        physical_cores=len(cores) or None,
        affinity=tuple(sorted(cpus)),
        cores=cores,
    )


class _FormerProcess(SystemFiles):
    def __init__(self, membership: str) -> None:
        super().__init__()
        self._membership = membership

    def process_text(self, name: str) -> str | None:
        return self._membership


def pids_refusals(membership: str) -> int | None:
    """How often the pids limits refused a task in the cgroups that this copy of /proc/PID/cgroup names."""
    hierarchy = cgroups.find_hierarchy(_FormerProcess(membership), "pids")
    counts = (
        cgroups.counters(f"{folder}/pids.events").get("max") for folder in (hierarchy.folders if hierarchy else ())
    )
    return max((count for count in counts if count is not None), default=None)


def pids_in_use(limit: cgroups.PidsLimit) -> int:
    return SystemFiles().number(f"{limit.folder}/pids.current") or 0
