"""This process's threads, seen so that the answer does not depend on how far each has got."""

import contextlib
import os
import threading
import time

_PF_EXITING = 4


def _read(thread, name):
    with open(f"/proc/self/task/{thread}/{name}") as file:
        return file.read()


def live_threads():
    """The status of each, by its id. The kernel still lists a thread for a while after it has been joined."""
    found = {}
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            flags = int(_read(thread, "stat").rpartition(")")[2].split()[6])
            if not flags & _PF_EXITING:
                found[int(thread)] = dict(line.split(":", 1) for line in _read(thread, "status").splitlines())
    return found


def await_idle_pools():
    """Returns once all threads but Python's have been asleep at one time, so that none is starting or holds a lock."""

    def look():
        # In a forked child, the caller's Thread object may still have the id that it had in the parent.
        pythons = {threading.get_native_id(), *(thread.native_id for thread in threading.enumerate())}
        return {
            thread: (status["State"].split()[0], status["voluntary_ctxt_switches"])
            for thread, status in live_threads().items()
            if thread not in pythons
        }

    while (seen := look()) != look() or any(state != "S" for state, _ in seen.values()):
        time.sleep(0.005)


def thread_names():
    await_idle_pools()  # each thread names itself as it starts
    return [status["Name"].strip() for status in live_threads().values()]
