"""Says what a sleeping process waits for, from the system calls that its threads are in."""

import platform
from typing import NamedTuple

from unspin.record.model import Awaited
from unspin.system import procfs

_CALLS = {
    "x86_64": {202: "futex", 35: "timer", 230: "timer", 61: "child", 247: "child", 23: "select", 270: "select"},
    "aarch64": {98: "futex", 101: "timer", 115: "timer", 260: "child", 95: "child", 72: "select"},
}
_FUTEX_PRIVATE = 128
_MOST_THREADS = 512


class Sleep(NamedTuple):
    awaits: Awaited = ""  # of the main thread
    is_deadlock: bool = False
    call: procfs.SystemCall | None = None


def examine_sleep(pid: int) -> Sleep:
    if (call := procfs.system_call(pid)) is None:
        return Sleep()
    tids = procfs.thread_ids(pid)
    awaits = _awaited(call, tids)
    others = (procfs.system_call(pid, tid) for tid in tids - {pid})
    is_deadlock = (
        awaits == "lock"
        and len(tids) <= _MOST_THREADS
        and all(other and _awaited(other, tids) == "lock" for other in others)
    )
    return Sleep(awaits, is_deadlock, call)


def is_futex(call: procfs.SystemCall) -> bool:
    return _kind(call) == "futex"


def _kind(call: procfs.SystemCall) -> str:
    return _CALLS.get(platform.machine(), {}).get(call.number, "")


def _awaited(call: procfs.SystemCall, tids: set[int]) -> Awaited:
    kind = _kind(call)
    if kind == "futex":
        _, operation, value, timeout = call.arguments[:4]
        # Another process can end a wait on a shared word, as in an idle pool of workers. A join uses such a word too.
        if not operation & _FUTEX_PRIVATE and value & 0xFFFFFFFF not in tids:
            return "input"
        return "timer" if timeout else "lock"
    if kind == "timer" or (kind == "select" and not call.arguments[0]):
        return "timer"
    return "child" if kind == "child" else "input"
