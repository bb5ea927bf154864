"""What becomes of a pool's `work()` in a forked child, and with two callers. The words are the catalog's."""

import contextlib
import os
import sys
import threading
import time
import traceback

import psutil

_WRONG = 3
_SERIAL = 4


def _is_stuck(child):
    """Every thread asleep for a second, which load on the machine cannot cause. A timed wait may still tick."""
    before = sum(child.cpu_times()[:2])
    for _ in range(50):
        time.sleep(0.02)
        threads = [psutil.Process(thread.id) for thread in child.threads()]
        if child.children() or any(thread.status() != psutil.STATUS_SLEEPING for thread in threads):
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
    expected, results = work(), []
    for caller in [started_thread(lambda: results.extend([work() for _ in range(20)])) for _ in range(2)]:
        caller.join()
    return "works" if results == [expected] * 40 else "wrong"
