"""Looks at and ends the processes below a keeper."""

import contextlib
import os
import time

import psutil

_KILL_SECONDS = 5.0


def below(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


def cpu_seconds_below(pid: int) -> float:
    total = 0.0
    with contextlib.suppress(psutil.Error):
        reaped = psutil.Process(pid).cpu_times()
        total += reaped.children_user + reaped.children_system
    for process in below(pid):
        with contextlib.suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def libraries_below(pid: int) -> set[str]:
    paths: set[str] = set()
    for process in below(pid):
        with contextlib.suppress(OSError), open(f"/proc/{process.pid}/maps", errors="replace") as maps:
            paths.update(line[line.index("/") :].rstrip() for line in maps if ".so" in line and "/" in line)
    return paths


def terminate_below(pid: int) -> None:
    for process in below(pid):
        with contextlib.suppress(psutil.Error):
            process.terminate()
        _forget_openmp_registration(process.pid)


def kill_below(pid: int) -> None:
    """Repeats until none is left, since a process may fork as the others are killed."""
    deadline = time.monotonic() + _KILL_SECONDS
    while time.monotonic() < deadline:
        killed = False
        for process in below(pid):
            with contextlib.suppress(psutil.Error):
                is_alive = process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
                process.kill()
                killed |= is_alive
            _forget_openmp_registration(process.pid)
        if not killed:
            return
        time.sleep(0.01)


def _forget_openmp_registration(pid: int) -> None:
    """LLVM's and Intel's runtimes remove this file only on a normal exit."""
    with contextlib.suppress(OSError):
        os.remove(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}")
