"""What becomes of a pool's `work()` in a forked child, and with two callers. The words are the catalog's."""

import contextlib
import os
import sys
import threading
import time
import traceback

import psutil
from own_threads import await_idle_pools

_WRONG = 3
_SERIAL = 4
_CALLS = 20


def _is_stuck(child):
    """Every thread asleep for a second, which load on the machine cannot cause. A timed wait may still tick."""
    before = sum(child.cpu_times()[:2])
    for _ in range(50):
        time.sleep(0.02)
        threads = [psutil.Process(thread.id) for thread in child.threads()]
        if child.children() or any(thread.status() != psutil.STATUS_SLEEPING for thread in threads):
            return False
    return sum(child.cpu_times()[:2]) - before < 0.02


def _has_had_helpers():
    # The process's clock is read first, so in a lone thread it is never ahead. Threads that have ended count in it.
    return psutil.Process().num_threads() > 1 or any(time.process_time() > time.thread_time() for _ in range(10))


def _exit_as(work, expected):
    try:
        is_right = all(work() == expected for _ in range(10))
        os._exit(_WRONG if not is_right else 0 if _has_had_helpers() else _SERIAL)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def after_fork(work, expected=None, at_once=False):
    """Unless `at_once`, it waits for an idle pool: a lock that a busy one holds would change the outcome."""
    expected = work() if expected is None else expected
    if not at_once:
        await_idle_pools()
    sys.stdout.flush()
    if (pid := os.fork()) == 0:
        _exit_as(work, expected)
    child = psutil.Process(pid)
    while not (ending := os.waitpid(pid, os.WNOHANG))[0]:
        with contextlib.suppress(psutil.NoSuchProcess):  # one of its threads has ended
            if _is_stuck(child):
                child.kill()
                child.wait()
                return "hangs"
    return {0: "survives", _SERIAL: "serial", _WRONG: "wrong"}.get(os.waitstatus_to_exitcode(ending[1]), "aborts")


def started_thread(function):
    thread = threading.Thread(target=function, daemon=True)
    thread.start()
    return thread


def two_callers(work):
    """Returns unless the library ends the process."""
    expected, first, second = work(), [], []

    def call(own, others):
        try:
            while len(own) < _CALLS or not others:  # so that they meet, however late the other starts
                own.append(work() == expected)
        except BaseException:
            own.append(False)
            raise

    for caller in (started_thread(lambda: call(first, second)), started_thread(lambda: call(second, first))):
        caller.join()
    return "works" if all(first + second) else "wrong"
