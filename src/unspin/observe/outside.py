"""Watches a process through /proc alone."""

import os
import time

from unspin.catalog import pool_for_thread
from unspin.observe import limits
from unspin.observe.ledger import NO_TIME, Account
from unspin.observe.owners import AddressSpace, describe_library, pool_of_threads
from unspin.observe.process import WatchedProcess
from unspin.record.model import OTHER, UNSPIN, Process, ThreadFailure
from unspin.record.variables import threading_variables
from unspin.system import procfs
from unspin.system.procfs import Times

# A large process's map takes milliseconds to read.
_MAP_LIFETIME_SECONDS = 2.0
_SHORT_LIFE_SECONDS = 1.0
# A process's total is kept in ticks, so a smaller gap to its threads' sum is only rounding.
_TICK_SLACK_SECONDS = 0.05
_UNSEEN = "unseen"

DENIED = (
    "Permission to read some processes' /proc entries (environ, maps) was denied, so their variables, libraries and "
    "pools are unknown; run as their user or as root."
)
UNNAMED = (
    "The system does not let us read which library started each thread, so threads without a telling name count as "
    '"other"; run as root, or start the program with `unspin doctor -- COMMAND`.'
)


class OutsideProcess(WatchedProcess):
    def __init__(self, pid: int, stat: procfs.Stat, now: float, budgets: limits.Budgets, is_older: bool) -> None:
        """`is_older`: it ran before we came, and what it used until now does not count."""
        process = Process(pid=pid, parent=stat.parent, name=stat.name, started=now, ended=now, forked=stat.forked)
        super().__init__(process, budgets, (is_older and procfs.thread_times(pid, pid)) or NO_TIME)
        self.birth = stat.birth
        self._is_first_look = is_older
        self._cpu_before = 0.0
        self._space: AddressSpace | None = None
        self._space_read_at = 0.0
        self._first_seen: dict[int, float] = {}
        self._identity: tuple[str, bool] | None = None
        self._cpus = frozenset().union(*map(procfs.affinity, procfs.thread_ids(pid)))
        process.start_cpus = len(self._cpus) or None

    def _read_threads(self, stat: procfs.Stat | None) -> dict[int, Times]:
        if stat is None:
            return {}
        if not stat.has_ended and self._identity != (stat.name, stat.forked):
            self._identity = (stat.name, stat.forked)
            self._describe_program()
        tids = procfs.thread_ids(self.pid) if stat.threads > 1 else {self.pid}
        for tid in self.ledger.live.keys() - tids - {self.pid}:
            self._end_thread(tid)
        readings = {tid: times for tid in tids if (times := procfs.thread_times(self.pid, tid))}
        for tid in readings.keys() - self.ledger.live.keys():
            self._start_thread(tid, readings[tid])
        if self._is_first_look:
            # After the threads' baselines, or what they used in between would pass for unseen threads' time.
            self._cpu_before = (procfs.stat(self.pid) or stat).cpu_seconds
        self._is_first_look = False
        self._book_unseen_threads(stat, readings)
        if self.ledger.live[self.pid].samples >= 2 and not stat.has_ended and self._space is None:
            self._address_space()
        return readings

    def measure_afresh(self, now: float) -> None:
        self._cpu_before += self.ledger.total().cpu
        super().measure_afresh(now)

    def _describe_program(self) -> None:
        self.process.command = procfs.command(self.pid) or self.process.command
        environment = procfs.environment(self.pid)
        if environment is not None:
            self.process.variables = threading_variables(environment)
        elif procfs.has_memory(self.pid):
            self.notes.add(DENIED)
        self._space = None

    def _address_space(self) -> AddressSpace:
        if self._space is None or time.monotonic() - self._space_read_at > _MAP_LIFETIME_SECONDS:
            self._space, self._space_read_at = AddressSpace(self.pid), time.monotonic()
            libraries = [found for path in self._space.paths() if (found := describe_library(path))]
            self.process.libraries = libraries or self.process.libraries
        return self._space

    def _start_thread(self, tid: int, times: Times) -> None:
        name = procfs.thread_name(self.pid, tid)
        account = self._account_of(tid, name)
        if account is None:
            return
        self.ledger.add(tid, account, name, baseline=times if self._is_first_look else NO_TIME)
        if not self._is_first_look:
            account.use.created += 1
            self._first_seen[tid] = time.monotonic()

    def _account_of(self, tid: int, name: str) -> Account | None:
        """None for a thread that has ended, or is worth another look at the next sample."""
        space = self._address_space()
        if path := space.owner_of(tid):
            return self.ledger.account(path, pool_of_threads(path), os.path.basename(path))
        if (stat := procfs.stat(self.pid, tid)) is None:
            return None
        if not space.is_denied and space.can_read_memory:
            if stat.state == "R" and not stat.cpu_seconds:
                return None  # it may still await its first turn on a CPU, before which it shows no owner
            # It has only just started, or its library is newer than our map.
            if tid not in self._first_seen and not self._is_first_look:
                self._first_seen[tid] = time.monotonic()
                self._space_read_at = 0.0
                return None
        elif not space.is_denied and procfs.has_memory(self.pid):
            self.notes.add(UNNAMED)
        named = pool_for_thread(name) if name != self.process.name else None
        pool = named.name if named else OTHER
        return self.ledger.account(pool, pool)

    def _end_thread(self, tid: int) -> None:
        gone = self.ledger.remove(tid)
        account, thread = gone.account, gone.thread
        account.ended = Times(account.ended.cpu + thread.cpu_seconds, account.ended.wait + thread.wait_seconds)
        first_seen = self._first_seen.pop(tid, None)
        if first_seen is not None and (gone.samples == 1 or time.monotonic() - first_seen < _SHORT_LIFE_SECONDS):
            account.use.short_lived += 1

    def _book_unseen_threads(self, stat: procfs.Stat, readings: dict[int, Times]) -> None:
        """Threads that came and went between samples show only in the process's total."""
        self._first_seen = {
            tid: seen for tid, seen in self._first_seen.items() if tid in readings or tid in self.ledger.live
        }
        live = self.ledger.live
        seen = sum(times.cpu - (live[tid].baseline.cpu if tid in live else 0) for tid, times in readings.items())
        seen += sum(account.ended.cpu for key, account in self.ledger.accounts.items() if key != _UNSEEN)
        if (unseen := stat.cpu_seconds - self._cpu_before - seen - _TICK_SLACK_SECONDS) > 0:
            self.ledger.account(_UNSEEN, OTHER).ended = Times(unseen, 0.0)

    def _complete(self) -> None:
        process = self.process
        if self.is_alive:
            self._address_space()
            process.failure = self._failure_at_pids_limit()
        process.on_unspin = any(library.pool == UNSPIN for library in process.libraries)

    def _failure_at_pids_limit(self) -> ThreadFailure | None:
        """From outside, a failure shows only as a full cgroup that has refused a task."""
        limit = self.budget and self.budget.pids_limit
        if not limit or limits.pids_in_use(limit) < limit.maximum:
            return None
        refusals = limits.pids_refusals(procfs.cgroup_membership(self.pid))
        if not refusals:
            return None
        threads = self.process.peak_threads
        return ThreadFailure(
            error="EAGAIN", count=refusals, threads=threads, pids_max=limit.maximum, pids_refusals=refusals
        )
