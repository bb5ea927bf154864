"""Lets `subprocess` work under an old Docker's seccomp filter, which refuses the clone3 of glibc's posix_spawn."""

import contextlib
import subprocess
from collections.abc import Iterator

_SWITCH = "_USE_POSIX_SPAWN"  # private by its name, but in Python's manual


@contextlib.contextmanager
def without_posix_spawn() -> Iterator[None]:
    """It then uses vfork, which is as fast."""
    before = getattr(subprocess, _SWITCH, False)
    setattr(subprocess, _SWITCH, False)
    try:
        yield
    finally:
        setattr(subprocess, _SWITCH, before)
