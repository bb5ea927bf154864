"""How the API refuses bad counts, and says what it could not do."""

import operator
from typing import SupportsIndex

from unspin.plan.variables import MAX_THREADS


class UnspinWarning(RuntimeWarning):
    """A function did less than it was asked to. The message says what, and why."""


def checked_count(threads: SupportsIndex) -> int:
    if isinstance(threads, bool) or not hasattr(threads, "__index__"):
        raise TypeError(f"a thread count is a whole number, not {threads!r}")
    count = operator.index(threads)
    if not 1 <= count <= MAX_THREADS:
        raise ValueError(f"a thread count is from 1 to {MAX_THREADS}, not {count}")
    return count
