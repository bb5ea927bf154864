"""What is common to watching one process from outside and from within."""

from abc import ABC, abstractmethod

from unspin.catalog import pool_for_thread
from unspin.observe import limits
from unspin.observe.ledger import BUSY_SHARE, NO_TIME, Interval, Ledger
from unspin.observe.lone_work import LoneWork
from unspin.observe.owners import AddressSpace
from unspin.observe.sleeps import describe_sleepers, examine_sleep, is_futex
from unspin.record.model import MAIN, OTHER, Event, Process
from unspin.system import cgroups, procfs
from unspin.system.budget import Budget
from unspin.system.procfs import Times

# A process that is asleep, and for this long has used only what a timer's thread might, is stalled.
_STALL_SECONDS = 0.3
_STALL_SHARE = 0.01
_SHORTEST_SECONDS = 0.05
_FIRST_SAMPLES = 8


class WatchedProcess(ABC):
    """One program in one process: an exec starts another."""

    def __init__(self, process: Process, budgets: limits.Budgets, main_baseline: Times = NO_TIME) -> None:
        self.process = process
        self.pid = process.pid
        self.ledger = Ledger(process.pid)
        self.ledger.add(self.pid, self.ledger.account(MAIN, MAIN), process.name, baseline=main_baseline)
        self.parent: WatchedProcess | None = None
        self.budget: Budget | None = None
        self.lone_work = LoneWork(process)
        self.events: list[Event] = []
        self.notes: set[str] = set()
        self.library_paths: dict[str, str] = {}  # by file name, for naming its sites
        self.starters: dict[tuple[str, int], int] = {}  # where in its file each site is started from
        self.is_alive = True
        self.has_exited = False  # known to have ended by itself, or to have gone on as another program
        self.birth: int | None = None
        self._budgets = budgets
        self._cpus: frozenset[int] = frozenset()
        self._sampled_at = self._progressed_at = process.started
        self._throttled_before: float | None = None
        self._waits: dict[int, tuple[int, int]] = {}
        self._has_stirred = False
        self._has_run_since_look = True

    @abstractmethod
    def _read_threads(self, stat: procfs.Stat | None) -> dict[int, Times]:
        """Brings the ledger's threads up to date and gives their times. `stat` is None once the process has gone."""

    @abstractmethod
    def _complete(self) -> None:
        """Fills in what is read only once, at the end."""

    def continue_from(self, former: "WatchedProcess", is_listed_apart: bool) -> None:
        """The main thread's clock runs on across exec, and the timeline has shown its earlier part already."""
        main, earlier = self.ledger.live[self.pid], former.ledger.live[self.pid]
        cpu, wait = earlier.thread.cpu_seconds, earlier.thread.wait_seconds
        if is_listed_apart:
            main.baseline = Times(earlier.baseline.cpu + cpu, earlier.baseline.wait + wait)
        else:
            main.baseline = earlier.baseline
            main.thread.cpu_seconds = main.account.use.cpu_seconds = cpu
            main.thread.wait_seconds = main.account.use.wait_seconds = wait
        self._sampled_at = max(self._sampled_at, former._sampled_at)

    @property
    def is_curious(self) -> bool:
        """The next sample should come soon, since a forked child that misses its parent's threads may not live long."""
        is_new = self.ledger.live[self.pid].samples < _FIRST_SAMPLES and not self.process.stalled
        return self.lone_work.is_curious or (is_new and bool(self._inherited_files()))

    def measure_afresh(self, now: float) -> None:
        """Drops the times and the counts of calls so far. Call it right after a sample."""
        self.ledger.restart()
        self.process.measured_from, self.process.throttled_seconds = now, 0.0

    def sample(self, now: float, was_replaced: bool = False, needs_budget: bool = False) -> Interval:
        stat = None if was_replaced else procfs.stat(self.pid)
        if stat and self.birth not in (None, stat.birth):
            stat = None  # the PID has passed to another process
        self.is_alive = bool(stat and not stat.has_ended)
        if stat:
            self.birth = stat.birth
            self.process.name = self.ledger.live[self.pid].thread.name = stat.name
            self.process.forked = self.process.forked and stat.forked
            self.process.peak_threads = max(self.process.peak_threads, stat.threads)
        if self.is_alive:
            self.process.ended = now
        readings = self._read_threads(stat)
        self._name_new_threads()
        available = self.budget and min(self.budget.logical_cpus or self.budget.threads, self.budget.quota_cpus or 1e9)
        seconds = now - self._sampled_at
        interval = self.ledger.book(readings, seconds, available or float("inf"))
        if not was_replaced:
            self._sampled_at = max(now, self._sampled_at)
        if stat and self.is_alive and seconds > 0:
            self._follow_stall(now, stat, sum(interval.cpu_by_pool.values()) / max(seconds, _SHORTEST_SECONDS))
            self._follow_lone_work(seconds, interval)
        if self.is_alive and (interval.busy_cpus or needs_budget):
            self._update_budget(interval.busy_cpus)
        self._update_throttling()
        return interval

    def _follow_stall(self, now: float, stat: procfs.Stat, cpus: float) -> None:
        """While it lasts, since a parent that tires of waiting kills the evidence."""
        process = self.process
        self._has_run_since_look |= cpus > 0
        if cpus > _STALL_SHARE or stat.state != "S":
            self._progressed_at = now
            # Dying takes CPU time too, so only a second such sample ends a stall.
            if self._has_stirred:
                self._forget_stall()
            self._has_stirred = True
        elif now - self._progressed_at >= _STALL_SECONDS:
            if self._has_run_since_look:
                self._look_at_sleep()
            process.stalled, process.stalled_seconds = True, now - self._progressed_at
            self._has_stirred = self._has_run_since_look = False
        elif self._has_stirred:
            self._forget_stall()

    def _look_at_sleep(self) -> None:
        process, sleep = self.process, examine_sleep(self.pid)
        if process.sleepers and not sleep.calls:
            return  # it has just woken, and is not hidden from us
        # A wait with a timeout is made again and again, with other arguments.
        waits = {tid: (call.number, call.stack) for tid, call in sleep.calls.items()}
        is_same_wait = process.stalled and waits.items() <= self._waits.items()
        process.awaits, process.deadlocked = sleep.awaits.get(self.pid, ""), sleep.is_deadlock
        if is_same_wait:
            return
        self._waits = waits
        process.blocked_in = process.blocked_under = ""
        process.listens = process.listens or procfs.is_listening(self.pid)
        if (call := sleep.calls.get(self.pid)) is None:
            process.blocked_in = "futex" if b"futex" in procfs.wait_channel(self.pid) else ""
            return
        space = AddressSpace(self.pid)
        sleepers = describe_sleepers(sleep, space, self.ledger, self._threaded_files() | self._inherited_files())
        # One that died meanwhile shows nothing.
        process.sleepers = sleepers if sleepers[0].library else process.sleepers or sleepers
        if is_futex(call):
            process.blocked_in, process.blocked_under = space.sleeping_in(call), process.sleepers[0].library

    def _threaded_files(self) -> set[str]:
        return {key for key, account in self.ledger.accounts.items() if account.use.library}

    def _inherited_files(self) -> set[str]:
        """The libraries that had threads in the processes of which this one is a copy."""
        parent = self.parent if self.process.forked else None
        return parent._threaded_files() | parent._inherited_files() if parent else set()

    def _forget_stall(self) -> None:
        process = self.process
        process.stalled = process.deadlocked = False
        process.stalled_seconds, process.awaits, process.sleepers = 0.0, "", []
        process.blocked_in = process.blocked_under = ""

    def _follow_lone_work(self, seconds: float, interval: Interval) -> None:
        main_rate = sum(self.ledger.live[self.pid].account.rate)
        if self.process.forked and not interval.has_busy_pool and main_rate >= BUSY_SHARE:
            self.lone_work.add(seconds * main_rate, self.ledger.total().cpu, self._inherited_files())

    def _name_new_threads(self) -> None:
        for tid, live in self.ledger.live.items():
            # Twice, since a thread often names itself a moment after it starts.
            if tid == self.pid or live.samples > 1:
                continue
            live.thread.name = procfs.thread_name(self.pid, tid) or live.thread.name
            use = live.account.use
            # A thread inherits its creator's name, so the process's own name says nothing.
            is_telling = use.pool == OTHER and use.library and live.thread.name != self.process.name
            if is_telling and (named := pool_for_thread(live.thread.name)):
                use.pool = named.name
            live.thread.pool = use.pool

    def _update_budget(self, busy_cpus: frozenset[int]) -> None:
        # The CPUs that it ever had: a mask that narrows later is a fault of its own, and not a smaller budget.
        self._cpus |= busy_cpus | procfs.affinity(self.pid)
        budget = self._budgets.of(self.pid, self._cpus, self.process.variables)
        if budget and budget is not self.budget:
            if not self.budget or budget.quota != self.budget.quota:
                self._throttled_before = None
            self.budget = budget

    def _update_throttling(self) -> None:
        throttled = cgroups.throttled_seconds(self.budget.quota) if self.budget and self.budget.quota else None
        if throttled is not None:
            if self._throttled_before is not None:
                self.process.throttled_seconds += max(0.0, throttled - self._throttled_before)
            self._throttled_before = throttled

    def finish(self) -> None:
        """Completes `process` and `events` from the last sample."""
        process = self.process
        process.cpu_seconds, process.wait_seconds = self.ledger.total()
        process.threads = self.ledger.busiest_threads()
        uses = (account.use for account in self.ledger.accounts.values())
        process.pools = [use for use in uses if use.peak_threads or use.cpu_seconds]
        process.outlived_watch = self.is_alive
        if self.has_exited or (self.is_alive and self._has_stirred):
            self._forget_stall()
        self._complete()
        self.lone_work.complete()
        process.ended = max(process.ended, process.started, *(event.time for event in self.events))
