"""How many threads a pool can start under pids.max or `ulimit -u`. native/sizing/task_limits.c has the same rule."""

import os
from typing import NamedTuple

# NumPy's pool, SciPy's, OpenMP's, and as much again for the program's own threads and children.
_PARTS_OF_A_LIMIT = 4


class TaskLimit(NamedTuple):
    tasks: int
    source: str

    @property
    def threads(self) -> int:
        return threads_within(self.tasks)

    @property
    def reason(self) -> str:
        return f"a limit of {self.tasks} task{'s' if self.tasks != 1 else ''}, {self.source}"


def threads_within(tasks: int) -> int:
    """The caller, and a pool's part of the other tasks."""
    return 1 + max(0, tasks - 1) // _PARTS_OF_A_LIMIT


def tightest_task_limit(pids_max: int | None, process_limit: int | None) -> TaskLimit | None:
    """For this user. The kernel does not hold root to the second."""
    limits = {"pids.max": pids_max, "ulimit -u": process_limit if process_limit and os.getuid() else None}
    return min((TaskLimit(tasks, source) for source, tasks in limits.items() if tasks), default=None)
