"""Thread counts and other values that a user may give, and the variables that size single pools.

The catalog is imported only where it is needed, which a plain launch does not.
"""

from collections.abc import Mapping
from typing import NamedTuple, SupportsIndex

from unspin.system.files import parse_number

MAX_THREADS = 4096


class Values(NamedTuple):
    words: tuple[str, ...] = ()
    numbers: range = range(0)

    def normalise(self, text: str) -> str | None:
        """The value as the library spells it, or None if it is not one of these."""
        number = parse_number(text)
        if number is not None and number in self.numbers:
            return str(number)
        return next((word for word in self.words if word.lower() == text.strip().lower()), None)

    def __str__(self) -> str:
        span = [f"a whole number from {self.numbers[0]} to {self.numbers[-1]}"] if self.numbers else []
        return " or ".join([*span, *(f'"{word}"' for word in self.words)])


COUNT = Values(numbers=range(1, MAX_THREADS + 1))


def checked_count(threads: SupportsIndex) -> int:
    """A count given to the Python API."""
    if isinstance(threads, bool) or not hasattr(threads, "__index__"):
        raise TypeError(f"a thread count is a whole number, not {threads!r}")
    count = threads.__index__()
    if not 1 <= count <= MAX_THREADS:
        raise ValueError(f"a thread count is from 1 to {MAX_THREADS}, not {count}")
    return count


def own_counts(environ: Mapping[str, str]) -> dict[tuple[str, int], list[str]]:
    """The variables in `environ` that size some pool, with their counts, and the titles of the pools that obey each."""
    from unspin.catalog import POOLS

    titles: dict[tuple[str, int], list[str]] = {}
    for pool in POOLS.values():
        if pool.linux and (choice := pool.count_from(environ)):
            titles.setdefault(choice, []).append(pool.title)
    return titles


def is_count_variable(name: str) -> bool:
    from unspin.catalog import COUNT_VARIABLES

    return name in COUNT_VARIABLES
