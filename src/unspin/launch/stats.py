"""`unspin run --stats`: stays as the program's parent, and reports the counters that its whole tree shares."""

import contextlib
import json
import mmap
import os
import secrets
import signal
import struct
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NoReturn

from unspin.errors import UnspinError
from unspin.launch.execute import execute
from unspin.plan.environment import STATS

# The layout and order of native/runtime/stats.c and stats.h.
_LAYOUT = struct.Struct("=16s29Q8x" + "240s" * 16)
_TOTALS = ("regions", "regions_run_by_caller", "rescues", "threads_created", "processes")
_REASONS = (
    "disabled",
    "other-runtime",
    "unsupported-symbol",
    "bypassing-import",
    "unsupported-setting",
    "inside-passed-region",
    "unseen-loads",
)
_SI_KERNEL = 0x80


def run_with_stats(
    program: str, command: Sequence[str], environ: Mapping[str, str], path: str, report: Callable[[str], None] | None
) -> NoReturn:
    if sys.platform != "linux":
        raise UnspinError("--stats counts the native runtime's work, and that exists only for Linux")
    # Found out before the program runs, and without emptying an earlier file.
    _write(path, "", mode="a")
    with _shared_counters() as (address, counters):
        status = _supervise(program, command, {**environ, STATS: address})
        stats = _decode(counters[:])
    _write(path, json.dumps(stats, indent=2) + "\n", mode="w")
    if report:
        report(_summary(stats))
    _exit_like(status)


def _write(path: str, text: str, mode: str) -> None:
    try:
        with open(path, mode, encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UnspinError(f"cannot write the stats to {path}: {error.strerror}") from None


@contextlib.contextmanager
def _shared_counters() -> Iterator[tuple[str, mmap.mmap]]:
    """The value for UNSPIN_STATS, and the memory. Only this user can open it."""
    with contextlib.ExitStack() as stack:
        try:
            # Reached through /proc, this needs no writable folder and cannot be left behind.
            descriptor = os.memfd_create("unspin-stats")
            stack.callback(os.close, descriptor)
            path = f"/proc/{os.readlink('/proc/self')}/fd/{descriptor}"
            os.chmod(path, 0o600)
        except (OSError, AttributeError):
            try:
                file = stack.enter_context(tempfile.NamedTemporaryFile(prefix="unspin-stats-"))
            except OSError as error:
                raise UnspinError(f"--stats needs /proc or a writable temporary folder: {error}") from None
            descriptor, path = file.fileno(), file.name
        token = secrets.token_hex(8)
        os.write(descriptor, token.encode().ljust(_LAYOUT.size, b"\0"))
        yield token + path, stack.enter_context(mmap.mmap(descriptor, _LAYOUT.size))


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


def _decode(memory: bytes) -> dict[str, object]:
    _token, *fields = _LAYOUT.unpack(memory)
    reasons = {name: count for name, count in zip(_REASONS, fields[len(_TOTALS) :], strict=False) if count}
    causes = {os.fsdecode(field.partition(b"\0")[0]) for field in fields if isinstance(field, bytes)}
    return {
        **dict(zip(_TOTALS, fields, strict=False)),
        "passed_through": sum(reasons.values()),
        "pass_through_reasons": reasons,
        "pass_through_causes": sorted(causes - {""}),
    }


def _summary(stats: Mapping[str, object]) -> str:
    ran = f"ran {stats['regions']} regions" if stats["regions"] else "ran no region"
    causes = stats["pass_through_causes"] or stats["pass_through_reasons"]
    why = f" ({'; '.join(causes)})" if causes and isinstance(causes, list | dict) else ""
    passed = f"{stats['passed_through']} passed through{why}"
    return f"our runtime {ran}, {passed}; threads created: {stats['threads_created']}"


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
