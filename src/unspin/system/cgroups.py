"""A process's cgroups, v1 and v2, and the limits that they and their ancestors set."""

from typing import NamedTuple

from unspin.system.files import SystemFiles, parse_number

_DEFAULT_PERIOD_US = 100_000
_OCTAL_ESCAPES = (("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\"))


class Mount(NamedTuple):
    root: str
    point: str
    version: int
    controllers: tuple[str, ...]


class Hierarchy(NamedTuple):
    version: int
    folders: tuple[str, ...]  # the process's own group first, the mount point last


class Quota(NamedTuple):
    cpus: float
    folder: str
    version: int


class PidsLimit(NamedTuple):
    maximum: int
    current: int | None
    folder: str


def parse_mounts(mountinfo: str) -> list[Mount]:
    mounts = []
    for line in mountinfo.split("\n"):
        before, _, after = line.partition(" - ")
        place, kind = before.split(" "), after.rstrip("\r").split(" ")
        if len(place) >= 5 and len(kind) >= 3 and kind[0] in ("cgroup", "cgroup2"):
            version = 2 if kind[0] == "cgroup2" else 1
            mounts.append(Mount(_unescape(place[3]), _unescape(place[4]), version, tuple(kind[2].split(","))))
    return mounts


def _unescape(field: str) -> str:
    for escape, character in _OCTAL_ESCAPES:
        field = field.replace(escape, character)
    return field


def parse_membership(text: str, controller: str) -> tuple[int, str] | None:
    """The cgroup version and path that govern `controller`. On hybrid systems v1 wins."""
    unified = None
    for line in text.split("\n"):
        fields = line.rstrip("\r").split(":", 2)
        if len(fields) < 3:
            continue
        if controller in fields[1].split(","):
            return 1, fields[2]
        if fields[:2] == ["0", ""]:
            unified = 2, fields[2]
    return unified


def find_hierarchy(files: SystemFiles, controller: str) -> Hierarchy | None:
    """The group's folders, or None where no visible mount holds the group."""
    membership = parse_membership(files.process_text("cgroup") or "", controller)
    if membership is None:
        return None
    version, path = membership
    parts = _components(path)
    # Another process's paths are relative to our namespace, so our own mounts resolve them.
    mounts = parse_mounts(files.text("/proc/self/mountinfo") or "")
    # The mount with the shortest root shows the most ancestors.
    for mount in sorted(mounts, key=lambda mount: len(mount.root)):
        root = _components(mount.root)
        if mount.version != version or (version == 1 and controller not in mount.controllers):
            continue
        if ".." in parts or parts[: len(root)] != root:
            continue
        below = parts[len(root) :]
        depths = range(len(below), -1, -1)
        return Hierarchy(version, tuple("/".join([mount.point, *below[:depth]]) for depth in depths))
    return None


def _components(path: str) -> list[str]:
    return [part for part in path.split("/") if part]


def tightest_quota(files: SystemFiles, hierarchy: Hierarchy) -> Quota | None:
    quotas = []
    for folder in hierarchy.folders:
        if hierarchy.version == 2:
            quota_text, _, period_text = (files.text(f"{folder}/cpu.max") or "").partition(" ")
            quota = parse_number(quota_text)
            period = parse_number(period_text) if period_text else _DEFAULT_PERIOD_US
        else:
            quota, period = files.number(f"{folder}/cpu.cfs_quota_us"), files.number(f"{folder}/cpu.cfs_period_us")
        if quota and period:
            quotas.append(Quota(quota / period, folder, hierarchy.version))
    return min(quotas, key=lambda quota: quota.cpus, default=None)


def tightest_pids_limit(files: SystemFiles, hierarchy: Hierarchy) -> PidsLimit | None:
    """The limit with the least room left."""
    limits = [
        PidsLimit(maximum, files.number(f"{folder}/pids.current"), folder)
        for folder in hierarchy.folders
        if (maximum := files.number(f"{folder}/pids.max")) is not None
    ]
    return min(limits, key=lambda limit: limit.maximum - (limit.current or 0), default=None)


def counters(path: str) -> dict[str, int]:
    lines = (line.partition(" ") for line in (SystemFiles().text(path) or "").splitlines())
    return {name: number for name, _, value in lines if (number := parse_number(value)) is not None}


def throttled_seconds(quota: Quota) -> float | None:
    """Since the cgroup was made, summed over CPUs."""
    found = counters(f"{quota.folder}/cpu.stat")
    name, per_second = ("throttled_usec", 1e6) if quota.version == 2 else ("throttled_time", 1e9)
    return found[name] / per_second if name in found else None
