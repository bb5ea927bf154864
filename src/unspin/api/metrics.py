"""`metrics()`."""

import os
import threading
import time

from unspin.launch.readings import Metrics, read_processes
from unspin.launch.tally import Tally

# By PID, so that a forked child starts afresh, and never meets a lock that its parent held.
_tallies: dict[int, tuple[threading.Lock, Tally]] = {}


def metrics() -> Metrics:
    """What this process has done since it started or was forked. No figure ever goes down, and nothing is changed."""
    lock, tally = _tallies.setdefault(os.getpid(), (threading.Lock(), Tally()))
    with lock:
        readings = read_processes([os.getpid()])
        result = tally.add(readings)
    if readings:
        return result
    cpu = time.process_time()  # all that is known without /proc
    return result._replace(cpu_seconds=cpu, work_seconds=cpu)
