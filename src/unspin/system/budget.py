"""The CPU budget: how many threads a process can really run at once, and why.

native/sizing/budget.c works out `threads` in the same way inside each launched process.
"""

import os
import sys
from collections.abc import Mapping
from typing import NamedTuple

from unspin.errors import UnspinError
from unspin.system import cgroups, topology
from unspin.system.address_space import AddressLimit, read_address_limit
from unspin.system.allocation import Allocation, read_allocation
from unspin.system.files import SystemFiles, format_cpu_list
from unspin.system.task_limits import TaskLimit, tightest_task_limit


class Budget(NamedTuple):
    """None means no such limit, or that the fact is named in `unknown`."""

    threads: int
    limited_by: str  # "cores", "affinity", "quota", one of SCHEDULERS, or "unknown"
    logical_cpus: int | None = None  # in the affinity mask, as are all counts but `online_cpus`
    physical_cores: int | None = None
    online_cpus: int | None = None
    affinity: tuple[int, ...] = ()
    cores: tuple[topology.Cpus, ...] = ()
    efficiency_cpus: topology.Cpus = ()
    numa_nodes: tuple[topology.NumaNode, ...] = ()
    quota: cgroups.Quota | None = None
    slurm_cpus: int | None = None
    slurm_variable: str | None = None
    pids_limit: cgroups.PidsLimit | None = None
    process_limit: int | None = None
    unknown: tuple[str, ...] = ()
    address_limit: AddressLimit | None = None  # it takes no CPU away, but pools may have to start with fewer threads
    allocation: Allocation | None = None  # by any scheduler

    @property
    def quota_cpus(self) -> float | None:
        return self.quota.cpus if self.quota else None

    @property
    def task_limit(self) -> TaskLimit | None:
        """Like the address space's, it may lower counts."""
        return tightest_task_limit(self.pids_limit.maximum if self.pids_limit else None, self.process_limit)

    @property
    def efficiency_cores(self) -> int:
        return sum(core[0] in self.efficiency_cpus for core in self.cores)

    @property
    def reason(self) -> str:
        """What sets `threads`, as a short phrase."""
        if self.limited_by == "quota":
            return f"a cgroup quota of {self.quota_cpus:g} CPU{'s' if self.quota_cpus != 1 else ''}"
        if self.allocation and self.limited_by == self.allocation.scheduler:
            return self.allocation.reason
        if self.limited_by == "unknown":
            return "no CPU count could be read"
        kind = "physical core" if self.physical_cores else "CPU"
        count = f"{self.threads} {kind}{'s' if self.threads != 1 else ''}"
        return f"{count} in the affinity mask" if self.limited_by == "affinity" else count

    def to_dict(self) -> dict[str, object]:
        """The JSON form."""
        return {
            "threads": self.threads,
            "limited_by": self.limited_by,
            "reason": self.reason,
            "logical_cpus": self.logical_cpus,
            "physical_cores": self.physical_cores,
            "performance_cores": self.physical_cores and self.physical_cores - self.efficiency_cores,
            "efficiency_cores": self.physical_cores and self.efficiency_cores,
            "online_cpus": self.online_cpus,
            "affinity": format_cpu_list(self.affinity) or None,
            "numa_nodes": {str(node.number): format_cpu_list(node.cpus) for node in self.numa_nodes},
            "quota_cpus": self.quota_cpus,
            "quota_cgroup": self.quota and self.quota.folder,
            "slurm_cpus": self.slurm_cpus,
            "scheduler": self.allocation and self.allocation.scheduler,
            "allocated_cpus": self.allocation and self.allocation.cpus,
            "pids_max": self.pids_limit and self.pids_limit.maximum,
            "pids_current": self.pids_limit and self.pids_limit.current,
            "process_limit": self.process_limit,
            "address_limit": self.address_limit and self.address_limit.size,
            "address_limit_threads": self.address_limit and self.address_limit.threads,
            "unknown": list(self.unknown),
        }


def read_budget(root: str | None = None, pid: int | None = None, environ: Mapping[str, str] | None = None) -> Budget:
    """The budget of this process, of process `pid`, or of the /sys and /proc tree saved under `root`.

    A scheduler's variables come from `environ`, by default that process's own environment.
    """
    if root is not None and not any(os.path.isdir(os.path.join(root, name)) for name in ("sys", "proc")):
        problem = "holds neither sys/ nor proc/" if os.path.isdir(root) else "is not a folder"
        raise UnspinError(f"{root} {problem}: give the folder that a saved machine tree was unpacked into")
    files = SystemFiles(root, pid)
    online = topology.online_cpus(files)
    allowed = topology.allowed_cpus(files, online) or frozenset()
    cores = topology.group_by_core(files, allowed) or ()
    physical_cores = len(cores) or None
    if files.is_this_process and sys.platform != "linux":
        physical_cores = topology.physical_core_count_elsewhere()
    cpu_groups, pids_groups = cgroups.find_hierarchy(files, "cpu"), cgroups.find_hierarchy(files, "pids")
    quota = cpu_groups and cgroups.tightest_quota(files, cpu_groups)
    environ = _environment_of(files) if environ is None else environ
    allocation = read_allocation(files, environ)
    slurm = allocation if allocation and allocation.scheduler == "slurm" else None

    limits = {
        "affinity" if online and allowed < online else "cores": physical_cores or len(allowed),
        "quota": quota and -int(-quota.cpus // 1),
        **({allocation.scheduler: allocation.cpus} if allocation else {}),
    }
    known = [(name, count) for name, count in limits.items() if count]
    limited_by, threads = min(known, key=lambda limit: limit[1], default=("unknown", 1))
    facts = {
        "logical_cpus": allowed,
        "physical_cores": physical_cores,
        "quota_cpus": cpu_groups,
        "pids_max": pids_groups,
    }
    return Budget(
        threads=threads,
        limited_by=limited_by,
        logical_cpus=len(allowed) or None,
        physical_cores=physical_cores,
        online_cpus=len(online) if online else None,
        affinity=tuple(sorted(allowed)),
        cores=cores,
        efficiency_cpus=topology.efficiency_cpus(files, allowed, online) if allowed else (),
        numa_nodes=topology.numa_nodes(files, allowed),
        quota=quota,
        slurm_cpus=slurm.cpus if slurm else None,
        slurm_variable=slurm.variable if slurm else None,
        pids_limit=pids_groups and cgroups.tightest_pids_limit(files, pids_groups),
        process_limit=files.soft_limits().get("Max processes"),  # which counts threads too
        unknown=tuple(name for name, found in facts.items() if not found),
        address_limit=read_address_limit(files, environ),
        allocation=allocation,
    )


def _environment_of(files: SystemFiles) -> Mapping[str, str]:
    if files.is_this_process:
        return os.environ
    entries = (entry.partition("=") for entry in (files.process_text("environ") or "").split("\0"))
    return {name: value for name, _, value in entries}
