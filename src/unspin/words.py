"""Plurals, units and other phrasing. Its imports cost nothing, so `unspin run` can use it."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


def counted(number: float, singular: str, plural: str = "") -> str:
    figure = f"{number:,}" if isinstance(number, int) else f"{number:g}"
    return f"{figure} {singular if number == 1 else plural or singular + 's'}"


def listed(names: "Sequence[str]", most: int, separator: str = ", ") -> str:
    """The first `most` names, and how many are left out."""
    return separator.join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def duration(seconds: float) -> str:
    if seconds >= 0.1 or seconds == 0:
        return f"{seconds:,.2f} s"
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"


def rough_duration(seconds: float) -> str:
    """For an estimate, where more digits would mislead."""
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def share(part: float, whole: float) -> str:
    """Estimates of a part can exceed their whole."""
    return f"{min(part / whole, 1) if whole > 0 else 0:.0%}"


def span(least: int, most: int) -> str:
    return str(most) if least == most else f"{least}-{most}"


def shortened(text: str, length: int = 160) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."


def file_name(path: str) -> str:
    """The last part of a path from any system."""
    return path.replace("\\", "/").rpartition("/")[2]


def as_text(name: str | bytes) -> str:
    """A name from the system, with any bytes that JSON cannot hold spelled out."""
    return os.fsencode(name).decode(errors="backslashreplace")


def printable(text: object) -> str:
    """One line, with escape sequences, line breaks, direction marks and undecodable bytes spelled out."""
    line = str(text)
    return line if line.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def printable_lines(text: str) -> str:
    return "\n".join(printable(line) for line in text.split("\n"))
