"""Runs a command on its own runtimes and watches it."""

import contextlib
import errno
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence

from unspin import native
from unspin.errors import UnspinError
from unspin.launch.execute import starting_environment
from unspin.launch.preload import library_for
from unspin.launch.program import NOT_EXECUTABLE, NOT_FOUND, find_program
from unspin.observe import shared
from unspin.observe.context import machine_record
from unspin.observe.sampler import check_can_watch, noting_interruptions, watch
from unspin.observe.tree import WatchedTree
from unspin.plan.environment import is_disabled, preloads, user_environment
from unspin.record.model import Record, Run
from unspin.system import procfs
from unspin.words import as_text

# How long a command gets to end by itself after each request, before a stronger one.
_GRACE_SECONDS = 2.0
_SANITIZERS = ("libasan", "libtsan", "libclang_rt")
_UNSEEN = "so its regions and events are unknown and only /proc was read."


def observe_command(
    command: Sequence[str], duration: float | None = None, environ: Mapping[str, str] | None = None
) -> Record:
    """The command shares our streams. After `duration` seconds, or if we are interrupted, its whole tree is ended."""
    check_can_watch(duration)
    if not command:
        raise UnspinError("give a command to watch")
    environ = user_environment(starting_environment() if environ is None else environ)
    program = find_program(command[0], environ)
    record = machine_record(environ)
    record.kind = "command"
    with contextlib.ExitStack() as stack:
        memory, obstacle = add_observer(program, environ, stack)
        interruptions = stack.enter_context(noting_interruptions())
        origin_ns = time.monotonic_ns()
        child = _start(program, command, environ)
        tree = WatchedTree(child.pid, memory, origin_ns)
        run = Run(command=[as_text(word)[:1024] for word in command[:256]])
        is_over = False
        births: dict[int, int | None] = {child.pid: None}
        try:
            outcome = watch(tree, duration, interruptions, lambda: _has_ended(child.pid))
            is_over = outcome == "ended"
            run.seconds = tree.now()
            births |= {pid: watched.birth for pid, watched in tree.live.items()}
            if is_over:
                run.cpu_seconds = procfs.cpu_seconds_with_children(child.pid)
            tree.complete(record, run)
        finally:
            if not is_over:
                # The terminal has sent Ctrl-C to the command too, which may be saving its work.
                _end_processes(births, wait_first=signal.SIGINT in interruptions)
            status = child.wait()
    _note_ending(run, outcome, status)
    if obstacle:
        record.notes.append(f"The observer could not be loaded ({obstacle}), {_UNSEEN}")
    elif not any(process.observed for process in record.processes):
        record.notes.append(f"The observer did not report from inside the command, {_UNSEEN}")
    return record


def add_observer(
    program: str, environ: dict[str, str], stack: contextlib.ExitStack
) -> tuple[shared.SharedMemory | None, str | None]:
    """Changes `environ`, or gives the reason why not."""
    if is_disabled(environ):
        return None, "UNSPIN_DISABLE is set"
    library = library_for(program, environ, native.OBSERVER)
    if library.path is None:
        return None, library.obstacle
    try:
        memory = stack.enter_context(contextlib.closing(shared.SharedMemory()))
    except OSError as error:
        return None, f"no shared memory: {error.strerror}"
    # Ahead of any runtime that the user preloads, which it then forwards to. Sanitizers insist on being first.
    others = [path for path in preloads(environ) if os.path.basename(path) != native.OBSERVER]
    first = [path for path in others if os.path.basename(path).startswith(_SANITIZERS)]
    environ["LD_PRELOAD"] = ":".join([*first, library.path, *(path for path in others if path not in first)])
    environ[shared.VARIABLE] = memory.path
    return memory, None


def _start(program: str, command: Sequence[str], environ: Mapping[str, str]) -> subprocess.Popen[bytes]:
    try:
        try:
            # Descriptors that we inherited, such as make's job server, stay open as they would without us.
            return subprocess.Popen(command, executable=os.path.abspath(program), env=environ, close_fds=False)
        except OSError as error:
            if error.errno != errno.ENOEXEC or b"\0" in (procfs.read(program, 256) or b"\0"):
                raise
            # As a shell does with a script that has no #! line.
            return subprocess.Popen(["/bin/sh", program, *command[1:]], env=environ, close_fds=False)
    except FileNotFoundError:
        raise UnspinError(f"cannot run {program}: its interpreter was not found", NOT_FOUND) from None
    except OSError as error:
        raise UnspinError(f"cannot run {program}: {error.strerror}", NOT_EXECUTABLE) from None
    except ValueError as error:
        raise UnspinError(f"cannot run {program}: {error}") from None


def _has_ended(pid: int) -> bool:
    """Leaves the process unreaped, so that its last times can still be read."""
    try:
        return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
    except ChildProcessError:
        return True  # SIGCHLD is ignored here, so the kernel has reaped it


def _end_processes(births: dict[int, int | None], wait_first: bool) -> None:
    """Ends these processes and any that they start meanwhile. A birth time guards against a reused PID."""

    def survivors() -> list[int]:
        stats = {pid: stat for pid in procfs.numbered("/proc") if (stat := procfs.stat(pid)) and not stat.has_ended}
        ours = [pid for pid, stat in stats.items() if pid in births and births[pid] in (None, stat.birth)]
        for parent in ours:
            ours += [pid for pid, stat in stats.items() if stat.parent == parent and pid not in ours]
        births.update({pid: stats[pid].birth for pid in ours})
        return ours

    for number in (*([0] if wait_first else []), signal.SIGTERM, signal.SIGKILL):
        deadline, asked = time.monotonic() + _GRACE_SECONDS, set[int]()
        while (left := survivors()) and time.monotonic() < deadline:
            for pid in set(left) - asked:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, number)
            asked.update(left)
            time.sleep(0.02)


def _note_ending(run: Run, outcome: str, status: int) -> None:
    if status < 0:
        run.signal = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
    else:
        run.exit_code = status
    if outcome == "ended":
        run.ending = "signalled" if status < 0 else "exited"
    else:
        run.ending = "interrupted" if outcome == "interrupted" else "stopped"
