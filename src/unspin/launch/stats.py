"""`unspin run --stats`: stays as the program's parent, and reports the counters that its whole tree shares."""

import json
import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn

from unspin.errors import UnspinError
from unspin.launch.counters import Counts, read_counts, shared_counters
from unspin.launch.execute import execute
from unspin.plan.environment import STATS

_SI_KERNEL = 0x80


def run_with_stats(
    program: str, command: Sequence[str], environ: Mapping[str, str], path: str, report: Callable[[str], None] | None
) -> NoReturn:
    if sys.platform != "linux":
        raise UnspinError("--stats counts the native runtime's work, and that exists only for Linux")
    # Found out before the program runs, and without emptying an earlier file.
    _write(path, "", mode="a")
    with shared_counters() as (address, memory):
        status = _supervise(program, command, {**environ, STATS: address})
        counts = read_counts(memory)
    _write(path, json.dumps(counts._asdict(), indent=2) + "\n", mode="w")
    if report:
        report(_summary(counts))
    _exit_like(status)


def _write(path: str, text: str, mode: str) -> None:
    try:
        with open(path, mode, encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UnspinError(f"cannot write the stats to {path}: {error.strerror}") from None


def _supervise(program: str, command: Sequence[str], environ: Mapping[str, str]) -> int:
    """Runs the program, passing on the signals that were meant for it, and returns its wait status."""
    relayed = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}
    original_mask = signal.pthread_sigmask(signal.SIG_BLOCK, relayed | {signal.SIGCHLD})
    original_handler = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    child = os.fork()
    if child == 0:
        try:
            signal.signal(signal.SIGCHLD, original_handler)
            signal.pthread_sigmask(signal.SIG_SETMASK, original_mask)
            execute(program, command, environ)
        except UnspinError as error:
            print(f"unspin: {error}", file=sys.stderr, flush=True)
            os._exit(error.exit_code)
        finally:
            os._exit(1)
    while True:
        received = signal.sigwaitinfo(relayed | {signal.SIGCHLD})
        if received.si_signo == signal.SIGCHLD:
            finished, status = os.waitpid(child, os.WNOHANG)
            if finished:
                return status
        # The terminal has already signalled the whole group.
        elif received.si_code != _SI_KERNEL and received.si_pid != child:
            os.kill(child, received.si_signo)


def _summary(counts: Counts) -> str:
    ran = f"ran {counts.regions} regions" if counts.regions else "ran no region"
    why = "; ".join(counts.pass_through_causes or counts.pass_through_reasons)
    passed = f"{counts.passed_through} passed through" + (f" ({why})" if why else "")
    return f"our runtime {ran}, {passed}; threads created: {counts.threads_created}"


def _exit_like(status: int) -> NoReturn:
    code = os.waitstatus_to_exitcode(status)
    if code < 0:
        import resource

        # Die of the same signal, without a core file that would replace the program's.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-code})
        os.kill(os.getpid(), -code)
    sys.exit(code if code >= 0 else 128 - code)
