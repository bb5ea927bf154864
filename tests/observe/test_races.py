"""A sample takes time, in which the process goes on. Each test has something happen at the worst moment."""

import os
import signal

import pytest

from tests.observe.support import PASSIVE, asleep, attach, habit, pool_of, program, running, seen, wait_for_threads
from tests.support.commands import PYTHON
from tests.support.waiting import wait_for
from unspin.observe import owners
from unspin.observe.attach import attach as first_sample
from unspin.system import procfs


@pytest.mark.parametrize("is_missing", [False, True], ids=["cut short", "missing"])
def test_a_process_that_ends_as_its_map_is_read_has_not_dropped_the_observer(monkeypatch, is_missing):
    stat, maps = procfs.stat, procfs.maps

    def with_an_ending_thread(*ids):
        return (found := stat(*ids)) and found._replace(threads=found.threads + (found.state != "Z"))

    def cut_short(pid):
        first_line = maps(pid).partition(b"\n")[0]
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: stat(pid).has_ended)
        return None if is_missing else first_line

    def arm(tree):
        if asleep(observed=True, awaits="timer")(tree):
            # Threads that the observer does not count are the reason to read the map.
            monkeypatch.setattr(procfs, "stat", with_an_ending_thread)
            monkeypatch.setattr(procfs, "maps", cut_short)
            tree.sample()
            return True
        return False

    (process,) = habit("sleep", 1000, env=PASSIVE, until=arm).processes
    assert (process.observed, process.sites[0].calls) == (True, 1)


def test_a_process_that_is_ending_is_not_taken_for_hidden(monkeypatch):
    # As in any ending, but for longer: the main thread has given up its memory, and another is still there.
    script = (
        "import ctypes, threading, time; threading.Thread(target=time.sleep, args=[1000]).start()\n"
        "print(flush=True); ctypes.CDLL(None).pthread_exit(0)"
    )
    with running(PYTHON, "-c", script) as process:
        wait_for(lambda: procfs.stat(process.pid).state == "Z")
        monkeypatch.setattr(procfs, "command", lambda _: ["read just before"])
        monkeypatch.setattr(procfs, "environment", lambda _: None)
        monkeypatch.setattr(procfs, "maps", lambda _: b"")
        watched = first_sample(process.pid).live[process.pid]
    assert len(watched.ledger.live) == 2
    assert not watched.notes


def test_a_thread_that_has_not_run_yet_is_booked_to_its_pool_once_it_has(monkeypatch):
    stat, robust_list_of, looks = procfs.stat, owners._robust_list_of, []

    def is_waiting(tid):
        return tid not in (None, process.pid) and len(looks) <= 3

    def late_list(tid):
        looks.extend([tid] * (tid != process.pid))
        return 0 if is_waiting(tid) else robust_list_of(tid)

    def late_stat(pid, tid=None):
        return stat(pid, tid)._replace(state="R", cpu_seconds=0.0) if is_waiting(tid) else stat(pid, tid)

    with running(program(), "sleep", 1000, env=PASSIVE) as process:
        if not owners.AddressSpace(process.pid).can_read_memory:
            pytest.skip("this system keeps other processes' memory private")
        monkeypatch.setattr(procfs, "stat", late_stat)
        monkeypatch.setattr(owners, "_robust_list_of", late_list)
        record = attach(process, lambda tree: len(tree.live[tree.root].ledger.live) == 2)
    assert pool_of(record.processes[0], "gnu-openmp").peak_threads == 1


def test_work_during_the_first_sample_is_not_taken_for_unseen_threads(monkeypatch):
    affinity = procfs.affinity

    def held_up(tid):
        monkeypatch.undo()
        start = procfs.stat(process.pid).cpu_seconds
        wait_for(lambda: procfs.stat(process.pid).cpu_seconds > start + 0.2)
        return affinity(tid)

    with running(program(), "busy", 200, env={"OMP_NUM_THREADS": 2}) as process:
        wait_for_threads(process.pid, 2)
        monkeypatch.setattr(procfs, "affinity", held_up)  # read between the process's time and the worker's
        record = attach(process, seen())
    assert not any(use.cpu_seconds for use in record.processes[0].pools if not use.peak_threads)
