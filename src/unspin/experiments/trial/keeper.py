"""The parent of one run: it starts the program, adopts every orphan, and reports times when the program ends.

As a process of its own, it makes "the run's tree" exact: all that lies below it, and nothing else.
"""

import ctypes
import marshal
import os
import signal
import sys
import time

from unspin.errors import UnspinError
from unspin.launch.execute import execute

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def main() -> None:
    with open(int(sys.argv[1]), "rb") as requests:
        program, command, environ, cpus = marshal.load(requests)
    reports = int(sys.argv[2])
    os.set_inheritable(reports, False)
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        libc.prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM), 0, 0, 0)
        if cpus:
            os.sched_setaffinity(0, cpus)
    started = time.monotonic()
    if (child := os.fork()) == 0:
        os.setsid()
        try:
            execute(program, command, environ)
        except UnspinError as error:
            os.write(2, os.fsencode(f"{error}\n"))
            os._exit(error.exit_code)
    signal.signal(signal.SIGTERM, lambda *_: _abandon())
    os.write(reports, f"started {started}\n".encode())
    _reap(child, reports)
    os._exit(0)


def _reap(child: int, reports: int) -> None:
    cpu_seconds = 0.0
    while True:
        try:
            pid, status, usage = os.wait3(0)
        except ChildProcessError:
            return
        cpu_seconds += usage.ru_utime + usage.ru_stime
        if pid == child:
            os.write(reports, f"ended {time.monotonic()} {os.waitstatus_to_exitcode(status)} {cpu_seconds}\n".encode())


def _abandon() -> None:
    """unspin itself was killed, and nobody else will end the run."""
    from unspin.experiments.trial.tree import kill_below

    kill_below(os.getpid())
    os._exit(1)
