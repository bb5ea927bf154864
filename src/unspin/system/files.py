"""Reads files. /sys and /proc may be live or a saved copy, and what cannot be read there is None."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mmap import mmap

# No kernel file that we read comes near this; a saved tree may hold anything.
_MAX_BYTES = 16 << 20
# The kernel refuses a read of megabytes from /proc/sys, for want of memory.
_READ_BYTES = 64 << 10
_MAX_DIGITS = 20
MAX_CPU_NUMBER = 65535


class SystemFiles:
    """The files that describe one process and its machine."""

    def __init__(self, root: str | None = None, pid: int | None = None) -> None:
        self.root = root
        self.pid = pid

    @property
    def is_this_process(self) -> bool:
        return self.root is None and self.pid is None

    def text(self, path: str) -> str | None:
        try:
            # Non-blocking, so that a pipe in a saved tree cannot hang us.
            with open(self._locate(path), "rb", opener=open_without_waiting) as file:
                content = b""
                while len(content) < _MAX_BYTES and (more := file.read(_READ_BYTES)):
                    content += more
            return os.fsdecode(content).strip(" \t\r\n\0")
        except (OSError, ValueError):
            return None

    def process_text(self, name: str) -> str | None:
        return self.text(f"/proc/{self.pid or 'self'}/{name}")

    def soft_limits(self) -> dict[str, int]:
        """The process's resource limits that are finite, by the kernel's names, such as `Max processes`."""
        rows = (line.partition("  ") for line in (self.process_text("limits") or "").splitlines())
        numbers = ((name, parse_number(rest.lstrip().partition(" ")[0])) for name, _, rest in rows)
        return {name: number for name, number in numbers if number is not None}

    def number(self, path: str) -> int | None:
        return parse_number(self.text(path))

    def cpu_list(self, path: str) -> frozenset[int] | None:
        return parse_cpu_list(self.text(path))

    def cpu_mask(self, path: str) -> frozenset[int] | None:
        return parse_cpu_mask(self.text(path))

    def numbered_entries(self, folder: str, prefix: str) -> list[int]:
        """The numbers of entries such as cpu0 and cpu12, in order."""
        try:
            names = os.listdir(self._locate(folder))
        except OSError:
            return []
        numbers = (parse_number(name[len(prefix) :]) for name in names if name.startswith(prefix))
        return sorted(number for number in numbers if number is not None)

    def _locate(self, path: str) -> str:
        return path if self.root is None else os.path.join(self.root, path.lstrip("/"))


def open_without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


def head(path: str, size: int) -> bytes:
    """The first bytes of a file, or none if it cannot be read."""
    try:
        with open(path, "rb") as file:
            return file.read(size)
    except (OSError, ValueError):
        return b""


def mapped(path: str) -> "mmap":
    """A file of any size, to be read in place within a `with` block. An empty one raises ValueError."""
    import mmap

    with open(path, "rb", opener=open_without_waiting) as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def holds_text(path: str, text: str, largest_search: int) -> bool:
    """Whether a binary has this constant. Those follow the code, so the search starts at the end."""
    try:
        with mapped(path) as image:
            return image.rfind(text.encode(), max(0, len(image) - largest_search)) >= 0
    except (OSError, ValueError):
        return False


def parse_number(text: str | None) -> int | None:
    """A plain non-negative decimal number."""
    digits = (text or "").strip()
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) <= _MAX_DIGITS else None


def parse_cpu_list(text: str | None) -> frozenset[int] | None:
    """The kernel's list form, such as `0-3,8`. Empty or malformed text is unknown."""
    cpus: set[int] = set()
    for item in (text or "").split(","):
        first_text, dash, last_text = item.partition("-")
        first, last = parse_number(first_text), parse_number(last_text if dash else first_text)
        if first is None or last is None or not first <= last <= MAX_CPU_NUMBER:
            return None
        cpus.update(range(first, last + 1))
    return frozenset(cpus)


def parse_cpu_mask(text: str | None) -> frozenset[int] | None:
    """The kernel's mask form, such as `00000000,0000ff00`."""
    digits = (text or "").replace(",", "")
    if not digits or len(digits) * 4 > MAX_CPU_NUMBER + 1 or digits.strip("0123456789abcdefABCDEF"):
        return None
    mask = int(digits, 16)
    return frozenset(cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1) or None


def format_cpu_list(cpus: "frozenset[int] | tuple[int, ...]") -> str:
    runs: list[list[int]] = []
    for cpu in sorted(cpus):
        if runs and runs[-1][1] == cpu - 1:
            runs[-1][1] = cpu
        else:
            runs.append([cpu, cpu])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
