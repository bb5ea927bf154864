"""What runs beside a workload, and where. The scheduler treats each session, and each CPU cgroup, as a group."""

import contextlib
import functools
import os
import subprocess
import time
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.residents import reply
from benchmarks.variants import STOCK, Variant, program
from unspin.system.cgroups import find_hierarchy, parse_membership
from unspin.system.files import SystemFiles

OUR_SESSION = "same"
PLACES = {OUR_SESSION: "our session", "session": "another session", "cgroup": "another cgroup"}
# Seconds of work and of rest that a neighbouring process alternates between.
_RHYTHMS = {"busy": (1.0, 0.0), "changing": (0.03, 0.03)}
_REMOVAL_SECONDS = 20


@contextlib.contextmanager
def neighbour(load: str, place: str = OUR_SESSION) -> Iterator[None]:
    """Runs the processes that this load has beside the workload, if it has any: one for every two CPUs."""
    if load not in _RHYTHMS:
        yield
        return
    processes = max(1, len(os.sched_getaffinity(0)) // 2)
    with start_in(place, STOCK, program("busy", *_RHYTHMS[load], processes)) as process:
        check_place(int(reply(process)), place)
        yield


@contextlib.contextmanager
def start_in(
    place: str, variant: Variant, command: Sequence[str], prefix: Sequence[str] = ()
) -> Iterator["subprocess.Popen[str]"]:
    with contextlib.ExitStack() as stack:
        if place == "cgroup":
            prefix = [*entering(stack.enter_context(cpu_cgroup())), *prefix]
        yield stack.enter_context(variant.start(command, prefix, start_new_session=place == "session"))


def check_place(pid: int, place: str) -> None:
    """A launcher that moved the program would turn one cell into another, unseen."""
    theirs, ours = (parse_membership(Path(f"/proc/{name}/cgroup").read_text(), "cpu") for name in (pid, "self"))
    found = "cgroup" if theirs != ours else "session" if os.getsid(pid) != os.getsid(0) else OUR_SESSION
    if found != place:
        raise SystemExit(f"process {pid} should be in {PLACES[place]}, and is in {PLACES[found]}")


def entering(cgroup: Path) -> list[str]:
    """The words to put before a command to run it there."""
    return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(cgroup / "cgroup.procs")]


@contextlib.contextmanager
def cpu_cgroup() -> Iterator[Path]:
    """A new one with no limit, which is removed afterwards. Raises OSError where none can be made."""
    folder = _cgroup_parent() / f"unspin-bench-{uuid.uuid4().hex[:8]}"
    folder.mkdir()
    try:
        yield folder
    finally:
        deadline = time.monotonic() + _REMOVAL_SECONDS
        while (folder / "cgroup.procs").read_text() and time.monotonic() < deadline:
            time.sleep(0.01)
        folder.rmdir()


def _cgroup_parent() -> Path:
    """In version 2 only a group without processes hands the controller down, so that is seldom our own."""
    if (hierarchy := find_hierarchy(SystemFiles(), "cpu")) is None:
        raise OSError("no CPU controller is mounted")
    for folder in map(Path, hierarchy.folders):
        if hierarchy.version == 1 or "cpu" in (folder / "cgroup.subtree_control").read_text().split():
            return folder
    raise OSError("no cgroup above this process hands the CPU controller down")


@functools.cache
def why_no_cgroup() -> str | None:
    try:
        with cpu_cgroup() as folder:
            trial = subprocess.run([*entering(folder), "true"], capture_output=True, text=True, check=False)
    except OSError as error:
        return str(error)
    return (trial.stderr.strip() or "it cannot be entered") if trial.returncode else None


def usable_places(wanted: Sequence[str]) -> list[str]:
    """Says what is left out, or is not what its name suggests."""
    if "session" in wanted and not _sessions_are_groups():
        print("Sessions are not scheduling groups here, since autogroup is off or a CPU cgroup overrides it.\n")
    if "cgroup" in wanted and (reason := why_no_cgroup()):
        print(f"The cells with a neighbour in another cgroup are left out, since none can be made: {reason}.\n")
        return [place for place in wanted if place != "cgroup"]
    return list(wanted)


def _sessions_are_groups() -> bool:
    switch = Path("/proc/sys/kernel/sched_autogroup_enabled")
    if not switch.exists() or not int(switch.read_text()):
        return False
    hierarchy = find_hierarchy(SystemFiles(), "cpu")
    if hierarchy is None or hierarchy.version == 1:
        return hierarchy is None or len(hierarchy.folders) == 1
    return not any(Path(folder, "cpu.weight").exists() for folder in hierarchy.folders)
