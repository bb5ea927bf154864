"""What becomes of a pool's `work()` in a forked child, and with two callers. The words are the catalog's."""

import os
import sys
import threading
import time
import traceback

import psutil

_WRONG = 3
_SERIAL = 4


def _is_stuck(child):
    """Asleep and never woken for a second, which load on the machine cannot cause. A timed wait may still tick."""
    before = sum(child.cpu_times()[:2])
    for _ in range(50):
        time.sleep(0.02)
        if child.status() != psutil.STATUS_SLEEPING:
            return False
    return sum(child.cpu_times()[:2]) - before < 0.02


def _exit_as(work, expected):
    try:
        helped = time.process_time() - time.thread_time()
        is_right = all(work() == expected for _ in range(10))
        time.sleep(0.05)
        helped = time.process_time() - time.thread_time() - helped
        os._exit(_WRONG if not is_right else 0 if helped > 1e-4 or psutil.Process().num_threads() > 1 else _SERIAL)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def after_fork(work, expected=None):
    expected = work() if expected is None else expected
    sys.stdout.flush()
    if (pid := os.fork()) == 0:
        _exit_as(work, expected)
    child = psutil.Process(pid)
    while not (ending := os.waitpid(pid, os.WNOHANG))[0]:
        if _is_stuck(child):
            child.kill()
            child.wait()
            return "hangs"
    return {0: "survives", _SERIAL: "serial", _WRONG: "wrong"}.get(os.waitstatus_to_exitcode(ending[1]), "aborts")


def two_callers(work):
    """Returns unless the library ends the process."""
    expected, results = work(), []
    callers = [threading.Thread(target=lambda: results.extend(work() for _ in range(20))) for _ in range(2)]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    return "works" if results == [expected] * 40 else "wrong"
