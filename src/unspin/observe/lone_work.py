"""Finds the pools whose code a forked child runs while it computes on a single thread.

Nothing from outside shows where a running thread is. But the kernel marks each page that a process uses, and lets its
user clear the marks, so the marks that come back on a library's code say that it ran meanwhile.
"""

import os

from unspin.catalog import POOLS
from unspin.observe.owners import describe_library, pool_of_threads
from unspin.record.model import OTHER, Library, Process
from unspin.system import procfs

# By then the fork's handlers have run.
_FIRST_LOOK_SECONDS = 0.03
_SHORTEST_STRETCH_SECONDS = 0.1


class LoneWork:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._libraries: list[Library] | None = None
        self._cleared_at = 0.0
        self._looks = 0

    @property
    def is_curious(self) -> bool:
        """The next sample should come soon, since the child may not live long."""
        return bool(self._libraries) and self._looks < 3 and not self._process.stalled

    def add(self, seconds: float, cpu_seconds: float, inherited: set[str]) -> None:
        """More `seconds` in which it wanted a CPU, its CPU time in all, and the files that had threads earlier."""
        process = self._process
        process.alone_seconds += seconds
        stretch = process.alone_seconds - self._cleared_at
        if self._libraries is None and cpu_seconds >= _FIRST_LOOK_SECONDS:
            paths = dict.fromkeys(mapping.path for mapping in procfs.mapped_files(process.pid) or ())
            self._libraries = [found for path in paths if (found := _may_turn_serial(path, path in inherited))]
        elif self._libraries and stretch >= max(_SHORTEST_STRETCH_SECONDS, self._cleared_at / 2):
            used = procfs.files_with_used_code(process.pid)
            for library in self._libraries:
                if library.path in used:
                    library.alone_seconds += stretch
                elif self._looks == 1:
                    library.alone_seconds = 0.0  # that was only the child's start
            self._looks += 1
        else:
            return
        self._cleared_at = process.alone_seconds
        if self._libraries and not procfs.clear_use_of_files(process.pid):
            self._libraries = []

    def complete(self) -> None:
        known = {library.path: library for library in self._process.libraries}
        for library in self._libraries or ():
            if library.path in known:
                known[library.path].alone_seconds = library.alone_seconds
            else:
                self._process.libraries.append(library)


def _may_turn_serial(path: str, had_threads: bool) -> Library | None:
    library = describe_library(path) or Library(name=os.path.basename(path), path=path)
    after_fork = POOLS[library.pool].safety_of(library.name).after_fork if library.pool in POOLS else "unknown"
    is_unknown = had_threads and after_fork == "unknown" and ".so" in library.name
    is_unknown = is_unknown and (library.pool in POOLS or pool_of_threads(path) == OTHER)
    return library if after_fork == "serial" or is_unknown else None
