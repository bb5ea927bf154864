"""Watches a process tree that we did not start, and leaves it as it is."""

import os

from unspin.errors import UnspinError
from unspin.observe.context import machine_record
from unspin.observe.sampler import check_can_watch, noting_interruptions, watch
from unspin.observe.tree import WatchedTree
from unspin.record.model import Record, Run
from unspin.system import procfs

DEFAULT_DURATION = 3.0


def attach(pid: int) -> WatchedTree:
    """Takes the first sample, from which the later ones count."""
    check_can_watch(None)
    stat = procfs.stat(pid)
    if stat is None:
        raise UnspinError(_why_unreadable(pid))
    if stat.has_ended:
        raise UnspinError(f"process {pid} has already ended")
    owner = procfs.process_of_thread(pid)
    if owner != pid:
        raise UnspinError(f"{pid} is a thread of process {owner}: give that PID")
    tree = WatchedTree(pid)
    tree.sample()
    return tree


def observe_pid(pid: int, duration: float = DEFAULT_DURATION) -> Record:
    check_can_watch(duration)
    with noting_interruptions() as interruptions:
        record = machine_record({})
        tree = attach(pid)
        outcome = watch(tree, duration, interruptions, lambda: not tree.live)
    record.kind = "pid"
    is_alive = pid in tree.live
    run = Run(seconds=tree.now(), ending="running" if is_alive else "vanished")
    tree.complete(record, run)
    if record.processes:
        run.command, record.variables = record.processes[0].command, dict(record.processes[0].variables)
    if not is_alive:
        record.notes.append(f"Process {pid} ended while it was being watched.")
    if outcome == "interrupted":
        record.notes.append(f"The watch was interrupted after {run.seconds:.1f} s.")
    return record


def _why_unreadable(pid: int) -> str:
    try:
        if pid > 0:
            os.kill(pid, 0)
            return f"process {pid} exists, but /proc does not show it: is /proc mounted?"
    except PermissionError:
        return f"permission to read /proc/{pid} is denied: run as that process's user or as root"
    except (ProcessLookupError, OverflowError):
        pass
    return f"there is no process with PID {pid}: it may have ended"
