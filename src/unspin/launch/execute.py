"""Replaces this process with the program, which so keeps the streams, signals, exit status and PID."""

import errno
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

from unspin.errors import UnspinError
from unspin.launch.program import NOT_EXECUTABLE, NOT_FOUND
from unspin.system.files import SystemFiles


def starting_environment() -> dict[str, str]:
    """Our environment, without the LC_CTYPE that Python adds for itself in the C locale."""
    environ = dict(os.environ)
    if environ.get("LC_CTYPE") in ("C.UTF-8", "C.utf8", "UTF-8"):
        original = SystemFiles().process_text("environ")
        if original is not None:
            del environ["LC_CTYPE"]
            for entry in original.split("\0"):
                if entry.startswith("LC_CTYPE="):
                    environ["LC_CTYPE"] = entry.removeprefix("LC_CTYPE=")
    return environ


def execute(program: str, command: Sequence[str], environ: Mapping[str, str]) -> NoReturn:
    if sys.platform == "win32":
        _run_as_child(program, command, environ)
    # Python ignores these for itself, and an ignored signal would stay so across exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        try:
            os.execve(program, list(command), environ)
        except OSError as error:
            if error.errno != errno.ENOEXEC or _is_binary(program):
                raise
            # As a shell does with a script that has no #! line.
            os.execve("/bin/sh", ["sh", program, *command[1:]], environ)
    except FileNotFoundError:
        raise UnspinError(f"cannot run {program}: its interpreter was not found", NOT_FOUND) from None
    except OSError as error:
        raise UnspinError(f"cannot run {program}: {error.strerror}", NOT_EXECUTABLE) from None


def _is_binary(path: str) -> bool:
    with open(path, "rb") as file:
        return b"\0" in file.read(256)


def _run_as_child(program: str, command: Sequence[str], environ: Mapping[str, str]) -> NoReturn:
    """Windows has no exec. The console sends Ctrl-C to the program as well, so we only wait."""
    import subprocess

    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call([program, *command[1:]], env=environ))
