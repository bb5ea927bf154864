"""Finds a command's file and judges whether the loader would preload a library into it.

The few ELF header fields are read directly: importing LIEF would cost more than the whole launch may.
"""

import os
import stat
import sys
from collections.abc import Mapping
from typing import NamedTuple

from unspin.errors import UnspinError

NOT_FOUND = 127
NOT_EXECUTABLE = 126
_PT_INTERP = 3
_HEAD_BYTES = 8192
_MAX_INTERPRETER_DEPTH = 4


class _Elf(NamedTuple):
    architecture: bytes
    loader: bytes | None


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
    raise UnspinError(f"command not found: {name or repr(name)}{_script_hint(name)}", NOT_FOUND)


def _script_hint(name: str) -> str:
    return f"; for a Python script, put `python` before {name}" if name.endswith(".py") else ""


def preload_obstacle(program: str, library: str) -> str | None:
    """Why `library` cannot be preloaded into `program`, if anything is known to prevent it."""
    program = _behind_interpreters(program)
    name = os.path.basename(program)
    if _gains_privileges(program):
        return f"{name} is a setuid, setgid or privileged program, which ignores preloads"
    theirs, ours = _read_elf(program), _read_elf(library)
    if theirs is None or ours is None:
        return None
    if theirs.architecture != ours.architecture:
        return f"{name} is built for another architecture"
    if theirs.loader is None:
        # The loader itself has no loader, and does preload.
        return None if name.startswith(("ld-", "ld.so")) else f"{name} is statically linked"
    if b"musl" in theirs.loader:
        return f"{name} uses musl, and the runtime needs glibc"
    return None


def _head(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(_HEAD_BYTES)
    except (OSError, ValueError):
        return b""


def _behind_interpreters(path: str) -> str:
    for _ in range(_MAX_INTERPRETER_DEPTH):
        first_line = _head(path).partition(b"\n")[0]
        if not first_line.startswith(b"#!") or not (words := first_line[2:].split()):
            break
        path = os.fsdecode(words[0])
    return path


def _gains_privileges(path: str) -> bool:
    try:
        mode = os.stat(path).st_mode
        return bool(mode & (stat.S_ISUID | stat.S_ISGID)) or (
            os.geteuid() != 0 and "security.capability" in os.listxattr(path)
        )
    except (OSError, ValueError):
        return False


def _read_elf(path: str) -> _Elf | None:
    head = _head(path)
    if len(head) < 64 or not head.startswith(b"\x7fELF"):
        return None

    def field(offset: int, size: int) -> int:
        return int.from_bytes(head[offset : offset + size], "little" if head[5] == 1 else "big")

    architecture = head[4:6] + head[18:20]
    if head[4] != 2:
        return _Elf(architecture, b"")
    table, entry_size, count = field(32, 8), field(54, 2), field(56, 2)
    if table + entry_size * count > len(head):
        return _Elf(architecture, b"")
    for entry in (table + index * entry_size for index in range(count)):
        if field(entry, 4) == _PT_INTERP:
            start = field(entry + 8, 8)
            return _Elf(architecture, head[start : start + field(entry + 32, 8)])
    return _Elf(architecture, None)
