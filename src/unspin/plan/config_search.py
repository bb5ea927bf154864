"""Finds the nearest config without parsing it. Each start of a Python that unspin is installed in runs this."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

FILE_NAME = "unspin.toml"
PROJECT_FILE_NAME = "pyproject.toml"
MAX_BYTES = 1 << 20
_SEARCHED_BYTES = 16 * MAX_BYTES


def nearest_config(folder: str = ".") -> str | None:
    """The first of `config_files`, whoever owns it."""
    return next(config_files(folder), None)


def config_files(folder: str = ".") -> "Iterator[str]":
    """The files that may hold a config, from `folder` up to the root of its project."""
    try:
        current = os.path.abspath(folder)
    except OSError:  # the working folder was deleted
        return
    while True:
        own, project = os.path.join(current, FILE_NAME), os.path.join(current, PROJECT_FILE_NAME)
        if os.path.isfile(own):
            yield own
        if os.path.isfile(project):
            if _may_have_our_table(project):
                yield project
            return
        parent = os.path.dirname(current)
        if parent == current or os.path.exists(os.path.join(current, ".git")) or _is_shared(parent):
            return
        current = parent


def is_project_file(path: str) -> bool:
    return os.path.basename(path).lower() == PROJECT_FILE_NAME


def _is_shared(folder: str) -> bool:
    """Whether anyone may write here, as in /tmp, which is no part of a project below it."""
    try:
        return os.name == "posix" and bool(os.stat(folder).st_mode & 0o002)
    except OSError:
        return True


def _may_have_our_table(path: str) -> bool:
    """Most project files have none, and the TOML parser takes longer to import than we do to launch."""
    try:
        # Its owner may have swapped it for a pipe just now.
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0))) as file:
            data = file.read(_SEARCHED_BYTES) or b""
    except OSError:
        return False  # not known to be meant for us
    # A file that is too large, or in UTF-16, is found too, so that it is refused and not passed over.
    bare = data.translate(None, b" \t\"'\0")
    return b"tool.unspin" in bare or (b"[tool]" in bare and b"\nunspin" in bare)
