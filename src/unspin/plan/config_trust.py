"""A config that was found, and not named, applies only if no other user decides what it says."""

import os

from unspin.system.ownership import others_can_swap, others_control, others_control_open

TRUSTED = "UNSPIN_TRUSTED_FOLDERS"


def distrust(path: str) -> str | None:
    """Why the config at `path` is ignored, with the way to trust it."""
    return distrust_of_contents(path) or _unless_trusted(path, others_can_swap(path))


def distrust_of_contents(path: str, descriptor: int | None = None) -> str | None:
    """Leaves its folder aside. With the `descriptor` that is being read, no swap can come after the answer."""
    return _unless_trusted(path, others_control(path) if descriptor is None else others_control_open(descriptor))


def _unless_trusted(path: str, reason: str | None) -> str | None:
    if reason is None:
        return None
    folder = os.path.realpath(os.path.dirname(path))
    for entry in os.environ.get(TRUSTED, "").split(os.pathsep):
        # A relative one would trust wherever a program happens to start.
        trusted = os.path.realpath(entry) if os.path.isabs(entry := os.path.expanduser(entry)) else None
        if entry == "*" or (trusted and os.path.commonpath([trusted, folder]) == trusted):
            return None
    return f"{reason}; if you trust it, set {TRUSTED}={folder}"
