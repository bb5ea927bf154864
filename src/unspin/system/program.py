"""Finds a command's file and starts it, as a shell would."""

import errno
import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn, TypeVar

from unspin.errors import UnspinError
from unspin.system.files import SystemFiles, head
from unspin.words import printable

NOT_FOUND = 127
NOT_EXECUTABLE = 126
_Started = TypeVar("_Started")


def find_program(name: str, environ: Mapping[str, str]) -> str:
    """The file that a shell would run, or an error with the shell's exit status."""
    if sys.platform == "win32":
        import shutil

        candidates = [shutil.which(name, path=environ.get("PATH")) or ""]
    elif "/" in name or not name:
        candidates = [name]
    else:
        folders = environ.get("PATH", os.defpath).split(os.pathsep)
        candidates = [path for folder in folders if os.path.isfile(path := os.path.join(folder or ".", name))]
    existing = [path for path in candidates if os.path.exists(path)]
    for path in existing:
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return path
    if existing:
        problem = "is a folder" if os.path.isdir(existing[0]) else "is not executable (permission denied)"
        raise UnspinError(f"{existing[0]} {problem}{_script_hint(name)}", NOT_EXECUTABLE)
    raise UnspinError(f"command not found: {printable(name) or repr(name)}{_script_hint(name)}", NOT_FOUND)


def _script_hint(name: str) -> str:
    return f"; for a Python script, put `python` before {printable(name)}" if name.endswith(".py") else ""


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


def start_like_a_shell(start: Callable[[str, list[str]], _Started], program: str, command: Sequence[str]) -> _Started:
    """Calls `start` with a file and its arguments. A failure has the shell's exit status."""
    try:
        try:
            return start(program, list(command))
        except OSError as error:
            if error.errno != errno.ENOEXEC or b"\0" in head(program, 256):
                raise
            return start("/bin/sh", ["sh", program, *command[1:]])  # a script that has no #! line
    except FileNotFoundError:
        raise UnspinError(f"cannot run {program}: its interpreter was not found", NOT_FOUND) from None
    except OSError as error:
        raise UnspinError(f"cannot run {program}: {error.strerror}", NOT_EXECUTABLE) from None
    except ValueError as error:
        raise UnspinError(f"cannot run {program}: {error}") from None


def execute(program: str, command: Sequence[str], environ: Mapping[str, str]) -> NoReturn:
    """Replaces this process with the program, which so keeps the streams, signals, exit status and PID."""
    if sys.platform == "win32":
        _run_as_child(program, command, environ)
    # Python ignores these for itself, and an ignored signal would stay so across exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    sys.exit(start_like_a_shell(lambda path, words: os.execve(path, words, environ), program, command))


def _run_as_child(program: str, command: Sequence[str], environ: Mapping[str, str]) -> NoReturn:
    """Windows has no exec. The console sends Ctrl-C to the program as well, so we only wait."""
    import subprocess

    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call([program, *command[1:]], env=environ))
