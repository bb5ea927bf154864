"""Takes what is private out of single pieces of text: paths, arguments, and user and host names."""

import contextlib
import getpass
import re
import socket
from collections.abc import Iterable, Sequence

HIDDEN = "<hidden>"
# What follows one of these folders is the name of published software.
_INSTALLED = re.compile(r".*[/\\]((?:site|dist)-packages[/\\].*)", re.DOTALL)
_SYSTEM = re.compile(r"/(?:(?:usr/)?(?:lib(?:32|64)?|s?bin)|System/Library|proc|sys(?!/fs/cgroup/))/")
_PUBLIC_PROGRAM = re.compile(
    r"(?:python|pypy)[\d.]*t?(?:\.exe)?|java|R|Rscript|julia|node|(?:ba|z)?sh|(?:torch|mpi|s)run"
)
_PATH_IN_TEXT = re.compile(r"""(?<![\w.>/])(?:~?/|\.\.?/|[A-Za-z]:\\)[^\s'"`:;,()]+""")
# Hiding these would only garble ordinary sentences.
_COMMON_NAMES = frozenset({"root", "user", "localhost"})


def public_path(path: str) -> str | None:
    """The part of a path that names installed or system software, if it has one."""
    if installed := _INSTALLED.fullmatch(path):
        return installed[1]
    return path if _SYSTEM.match(path) and ".." not in path else None


def file_name(path: str) -> str:
    """The last part of a path from any system."""
    return re.split(r"[/\\]", path)[-1]


def redact_program(program: str) -> str:
    name = file_name(program)
    return name if _PUBLIC_PROGRAM.fullmatch(name) or public_path(program) else HIDDEN


def redact_command(command: Sequence[str]) -> tuple[str, ...]:
    """Only a well-known program's name is kept."""
    return (*map(redact_program, command[:1]), *("..." for _ in command[1:2]))


def redact_text(text: str, names: Iterable[str] = ()) -> str:
    """Hides private paths, this machine's user and host, and `names`."""
    text = _PATH_IN_TEXT.sub(lambda path: public_path(path[0]) or HIDDEN, text)
    for name in sorted({*names, *_local_names()} - _COMMON_NAMES - {""}, key=len, reverse=True):
        text = re.sub(rf"(?<![\w<-]){re.escape(name)}(?![\w>-])", HIDDEN, text)
    return text


def _local_names() -> list[str]:
    host = socket.gethostname()
    names = [host, host.partition(".")[0]]
    with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
        names.append(getpass.getuser())
    return names
