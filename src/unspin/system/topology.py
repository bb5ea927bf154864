"""The CPUs that a process may run on, and how they form cores and NUMA nodes."""

import os
import sys
from typing import NamedTuple

from unspin.system.files import SystemFiles, parse_cpu_list

_CPUS = "/sys/devices/system/cpu"
_NODES = "/sys/devices/system/node"
# Cores of one design differ a little in their top speed; a smaller design differs by more.
_EFFICIENCY_CAPACITY = 0.8

Cpus = tuple[int, ...]


def online_cpus(files: SystemFiles) -> frozenset[int] | None:
    listed = files.cpu_list(f"{_CPUS}/online")
    if listed:
        return listed
    present = files.numbered_entries(_CPUS, "cpu")
    return frozenset(cpu for cpu in present if files.number(f"{_CPUS}/cpu{cpu}/online") != 0) or None


def allowed_cpus(files: SystemFiles, online: frozenset[int] | None) -> frozenset[int] | None:
    """The affinity mask, or every online CPU where no mask is known."""
    if files.is_this_process:
        if sys.platform == "linux":
            try:
                return frozenset(os.sched_getaffinity(0))
            except OSError:
                pass
        online = online or frozenset(range(os.cpu_count() or 0)) or None
    for line in (files.process_text("status") or "").splitlines():
        name, _, value = line.partition(":")
        if name == "Cpus_allowed_list" and (mask := parse_cpu_list(value)):
            return (mask & online if online else mask) or online
    return online


def group_by_core(files: SystemFiles, allowed: frozenset[int]) -> tuple[Cpus, ...] | None:
    """The allowed CPUs, grouped with their SMT siblings."""
    cores: list[Cpus] = []
    seen: set[int] = set()
    known = False
    for cpu in sorted(allowed):
        if cpu in seen:
            continue
        folder = f"{_CPUS}/cpu{cpu}/topology"
        siblings = (
            files.cpu_list(f"{folder}/core_cpus_list")
            or files.cpu_list(f"{folder}/thread_siblings_list")
            or files.cpu_mask(f"{folder}/thread_siblings")
        )
        known = known or siblings is not None
        core = ((siblings or frozenset()) & allowed | {cpu}) - seen
        seen |= core
        cores.append(tuple(sorted(core)))
    return tuple(cores) if known else None


def efficiency_cpus(files: SystemFiles, allowed: frozenset[int], online: frozenset[int] | None) -> Cpus:
    atoms = files.cpu_list("/sys/devices/cpu_atom/cpus")
    if atoms:
        return tuple(sorted(atoms & allowed))
    if files.number(f"{_CPUS}/cpu{min(allowed)}/cpu_capacity") is None:
        return ()
    capacities = {cpu: files.number(f"{_CPUS}/cpu{cpu}/cpu_capacity") or 0 for cpu in allowed | (online or set())}
    threshold = max(capacities.values()) * _EFFICIENCY_CAPACITY
    return tuple(cpu for cpu in sorted(allowed) if 0 < capacities[cpu] < threshold)


class NumaNode(NamedTuple):
    number: int
    cpus: Cpus


def numa_nodes(files: SystemFiles, allowed: frozenset[int]) -> tuple[NumaNode, ...]:
    """The nodes that hold an allowed CPU."""
    nodes = []
    for number in files.numbered_entries(_NODES, "node"):
        cpus = files.cpu_list(f"{_NODES}/node{number}/cpulist") or files.cpu_mask(f"{_NODES}/node{number}/cpumap")
        if cpus and cpus & allowed:
            nodes.append(NumaNode(number, tuple(sorted(cpus & allowed))))
    return tuple(nodes)


def physical_core_count_elsewhere() -> int | None:
    """The core count on systems that have no /sys."""
    import psutil

    return psutil.cpu_count(logical=False)
