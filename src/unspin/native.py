"""Finds the shared libraries that the wheel ships."""

import os
import sys

RUNTIME = "libunspin.so"
OBSERVER = "libunspin_observer.so"
# The hand-over alone, for a program on another runtime.
RELAY = "libunspin_relay.so"


def package_folders() -> list[str]:
    """An editable install spreads the package over two folders, and `unspin install` copies it under another name."""
    return list(sys.modules[__name__.partition(".")[0]].__path__)


def library_path(name: str = RUNTIME) -> str | None:
    """The installed library, or None where this installation was built without it."""
    for folder in package_folders():
        path = os.path.join(os.path.abspath(folder), "lib", name)
        if os.path.isfile(path):
            return path
    return None


def is_runtime_loaded() -> bool:
    """In this process. Perhaps another installation's, and two must not compete."""
    try:
        with open("/proc/self/maps", "rb") as maps:
            return f"/{RUNTIME}".encode() in maps.read()
    except OSError:
        return False


def why_missing() -> str:
    """Why `library_path` finds nothing, worded to follow a colon."""
    if sys.platform != "linux":
        return "the native library exists only for Linux with glibc"
    return "unspin was installed without its native library (reinstall it with glibc and a C compiler present)"
