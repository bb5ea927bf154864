"""Runs a command on its own runtimes and watches it."""

import contextlib
import signal
import time
from collections.abc import Mapping, Sequence

from unspin import native
from unspin.errors import UnspinError
from unspin.launch.preload import library_for
from unspin.observe import shared
from unspin.observe.context import machine_record
from unspin.observe.sampler import check_can_watch, noting_interruptions, watch
from unspin.observe.service import Announcement, ready_pattern
from unspin.observe.tree import WatchedTree
from unspin.plan.environment import is_disabled, user_environment
from unspin.record.model import Record, Run
from unspin.startup.handover import passed_on, with_first_preload
from unspin.system import procfs
from unspin.system.program import find_program, starting_environment
from unspin.system.supervisor import Supervisor, signal_name
from unspin.words import as_text

_UNSEEN = "so its regions and events are unknown and only /proc was read."


def observe_command(
    command: Sequence[str],
    duration: float | None = None,
    environ: Mapping[str, str] | None = None,
    *,
    ready: str | None = None,
    load: str | None = None,
    timeout: float | None = None,
) -> Record:
    """The command shares our streams. If we are interrupted, or a limit is reached, its whole tree is ended.

    Measuring, `duration` and the shell line `load` start at the first line of output that matches `ready`. The watch
    ends with `load`, or `timeout` seconds after the command began.
    """
    check_can_watch(duration)
    check_can_watch(timeout)
    if not command:
        raise UnspinError("give a command to watch")
    pattern = ready_pattern(ready, load)
    environ = user_environment(starting_environment() if environ is None else environ)
    program, clients_environ = find_program(command[0], environ), dict(environ)
    record = machine_record(environ)
    record.kind = "command"
    run = Run(command=[as_text(word)[:1024] for word in command[:256]], awaited_ready=bool(ready), has_load=bool(load))
    with contextlib.ExitStack() as stack:
        memory, obstacle = add_observer(program, command, environ, stack)
        interruptions = stack.enter_context(noting_interruptions())
        announcement = pattern and stack.enter_context(contextlib.closing(Announcement(pattern)))
        origin_ns = time.monotonic_ns()
        child = Supervisor(program, command, environ, streams=announcement.streams if announcement else None)
        tree = WatchedTree(child.pid, memory, origin_ns)
        watched = [child]
        is_over = False
        try:
            if announcement:
                outcome = watch(tree, timeout, interruptions, lambda: announcement.has_come or child.has_ended())
                if outcome == "ended" and not child.has_ended():
                    run.ready = tree.measure_afresh()
                    watched += [Supervisor("/bin/sh", ["sh", "-c", load], clients_environ)] if load else []
            if not announcement or run.ready is not None:
                limits = filter(None, (timeout, duration and duration + (run.ready or 0.0)))
                deadline = min(limits, default=None)
                outcome = watch(tree, deadline, interruptions, lambda: any(each.has_ended() for each in watched))
            is_over = outcome == "ended" and child.has_ended()
            run.seconds = tree.now()
            if outcome == "ended" and not is_over:
                outcome, run.load_status = "timed out", watched.pop().wait()
            if not is_over:
                child.tree.adopt(tree.live)
            elif run.ready is None:
                run.cpu_seconds = procfs.cpu_seconds_with_children(child.pid)
            tree.complete(record, run)
        finally:
            for client in watched[1:]:
                client.end()
                client.wait()
            if not is_over:
                # The terminal has sent Ctrl-C to the command too, which may be saving its work.
                child.end(wait_first=signal.SIGINT in interruptions)
            status = child.wait()
    if announcement and announcement.has_come and run.ready is None:
        run.awaited_ready = False  # it ended as soon as it was ready, so all of it was measured
    _note_ending(run, outcome, status)
    if obstacle and not any(process.observed for process in record.processes[:1]):
        record.notes.append(f"The observer could not be loaded ({obstacle}), {_UNSEEN}")
    elif not any(process.observed for process in record.processes):
        record.notes.append(f"The observer did not report from inside the command, {_UNSEEN}")
    return record


def add_observer(
    program: str, command: Sequence[str], environ: dict[str, str], stack: contextlib.ExitStack
) -> tuple[shared.SharedMemory | None, str | None]:
    """Changes `environ`, and gives the reason if `program` itself will go without the observer."""
    if is_disabled(environ):
        return None, "UNSPIN_DISABLE is set"
    library = library_for(program, environ, native.OBSERVER, command[1:])
    if (observer := library.path or library.for_children) is None:
        return None, library.obstacle
    try:
        memory = stack.enter_context(contextlib.closing(shared.SharedMemory()))
    except OSError as error:
        return None, f"no shared memory: {error.strerror}"
    environ.update(with_first_preload(environ, observer))
    if library.for_children:
        environ.update(passed_on(environ))
    environ[shared.VARIABLE] = memory.path
    return memory, library.obstacle


def _note_ending(run: Run, outcome: str, status: int) -> None:
    if status < 0:
        run.signal = signal_name(-status)
    else:
        run.exit_code = status
    if outcome == "ended":
        run.ending = "signalled" if status < 0 else "exited"
    else:
        run.ending = "interrupted" if outcome == "interrupted" else "stopped"
