"""Says what a sleeping process waits for, from the system calls that its threads are in."""

import functools
import os
import platform
from collections.abc import Callable
from typing import NamedTuple

from unspin.observe.ledger import Ledger
from unspin.observe.owners import AddressSpace, is_python
from unspin.observe.source_lines import origin_of
from unspin.record.model import MAIN, OTHER, PYTHON, Awaited, Sleeper
from unspin.system import procfs

_CALLS = {
    "x86_64": {202: "futex", 35: "timer", 230: "timer", 61: "child", 247: "child", 23: "select", 270: "select"},
    "aarch64": {98: "futex", 101: "timer", 115: "timer", 260: "child", 95: "child", 72: "select"},
}
_FUTEX_PRIVATE = 128
_MOST_THREADS = 512
MAX_KEPT_SLEEPERS = 64


class Sleep(NamedTuple):
    calls: dict[int, procfs.SystemCall]  # by thread; empty where they are hidden
    awaits: dict[int, Awaited]
    is_deadlock: bool = False


def examine_sleep(pid: int) -> Sleep:
    if (main := procfs.system_call(pid)) is None:
        return Sleep({}, {})
    tids = procfs.thread_ids(pid)
    others = sorted(tids - {pid})[: _MOST_THREADS - 1]
    calls = {pid: main} | {tid: call for tid in others if (call := procfs.system_call(pid, tid))}
    shared = functools.cache(lambda: procfs.shared_memory(pid))
    awaits = {tid: _awaited(call, shared) for tid, call in calls.items()}
    return Sleep(calls, awaits, len(calls) == len(tids) and all(each == "lock" for each in awaits.values()))


def describe_sleepers(sleep: Sleep, space: AddressSpace, ledger: Ledger, threaded: set[str]) -> list[Sleeper]:
    """`threaded` has the paths of the libraries that have or had threads."""

    def describe(tid: int) -> Sleeper:
        sleeper, path = Sleeper(tid=tid, awaits=sleep.awaits[tid]), space.waiting_under(sleep.calls[tid])
        if live := ledger.live.get(tid):
            use = live.account.use
            sleeper.name, sleeper.pool, sleeper.started_in = live.thread.name, use.pool, use.library
        sleeper.library = os.path.basename(path)
        if path and not is_python(path):
            sleeper.reaches = sorted(map(os.path.basename, linked_from(path) & threaded))
        sleeper.origin, sleeper.package = origin_of(space.python_stack(tid))
        return sleeper

    def place(tid: int) -> int:
        pool = ledger.live[tid].account.use.pool if tid in ledger.live else OTHER
        return {MAIN: 0, PYTHON: 1}.get(pool, 2)

    linked_from = functools.cache(space.linked_from)
    return [describe(tid) for tid in sorted(sleep.calls, key=place)[:MAX_KEPT_SLEEPERS]]


def is_futex(call: procfs.SystemCall) -> bool:
    return _kind(call) == "futex"


def _kind(call: procfs.SystemCall) -> str:
    return _CALLS.get(platform.machine(), {}).get(call.number, "")


def _awaited(call: procfs.SystemCall, shared: Callable[[], list[range]]) -> Awaited:
    kind = _kind(call)
    if kind == "futex":
        word, operation, _, timeout = call.arguments[:4]
        # Another process can end a wait in shared memory, as in an idle pool of workers. A join or a C++ future allows
        # that too, on a word which no other process has.
        if not operation & _FUTEX_PRIVATE and any(word in stretch for stretch in shared()):
            return "input"
        return "timer" if timeout else "lock"
    if kind == "timer" or (kind == "select" and not call.arguments[0]):
        return "timer"
    return "child" if kind == "child" else "input"
