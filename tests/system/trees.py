"""Writes the /sys and /proc files of made-up machines."""

from pathlib import Path

CPU = "sys/devices/system/cpu"
V2_MOUNT = "31 24 0:27 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate"


def write(root, files):
    for name, text in files.items():
        path = Path(root) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else f"{text}\n".encode())
    return str(root)


def listed(cpus):
    return ",".join(map(str, cpus))


def machine(cores, mask=None, siblings_file="core_cpus_list"):
    """`cores` holds each core's CPU numbers."""
    files = {f"{CPU}/online": listed(sorted(cpu for core in cores for cpu in core))}
    files |= {f"{CPU}/cpu{cpu}/topology/{siblings_file}": listed(core) for core in cores for cpu in core}
    return files | ({"proc/self/status": f"Name:\tpython\nCpus_allowed_list:\t{mask}"} if mask else {})


def smt(cores):
    """Siblings numbered as on Intel's servers."""
    return [(core, core + cores) for core in range(cores)]


def numa(*nodes):
    return {f"sys/devices/system/node/node{2 * index}/cpulist": cpus for index, cpus in enumerate(nodes)}


def cgroup_v2(path, limits):
    """`limits` is by path below the mount point."""
    files = {"proc/self/cgroup": f"0::{path}", "proc/self/mountinfo": V2_MOUNT}
    return files | {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}


def cgroup_v1(path, quotas, mount_root="/"):
    files = {
        "proc/self/cgroup": f"5:cpuset:/other\n4:cpu,cpuacct:{path}\n0::/unified",
        "proc/self/mountinfo": f"{V2_MOUNT}\n40 24 0:33 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
        f"41 24 0:34 {mount_root} /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct",
    }
    for folder, quota in quotas.items():
        files |= {f"cg/cpu/{folder}/cpu.cfs_quota_us": quota, f"cg/cpu/{folder}/cpu.cfs_period_us": 100_000}
    return files
