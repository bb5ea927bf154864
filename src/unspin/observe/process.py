"""What is common to watching one process from outside and from within."""

from abc import ABC, abstractmethod

from unspin.catalog import pool_for_thread
from unspin.observe import limits
from unspin.observe.ledger import NO_TIME, Interval, Ledger
from unspin.observe.owners import AddressSpace
from unspin.record.model import MAIN, OTHER, Event, Process
from unspin.system import procfs
from unspin.system.budget import Budget
from unspin.system.procfs import Times

# A process that has used no CPU for this long, and is asleep, is stalled.
_STALL_SECONDS = 0.3


class WatchedProcess(ABC):
    """One program in one process: an exec starts another."""

    def __init__(self, process: Process, budgets: limits.Budgets, main_baseline: Times = NO_TIME) -> None:
        self.process = process
        self.pid = process.pid
        self.ledger = Ledger(process.pid)
        self.ledger.add(self.pid, self.ledger.account(MAIN, MAIN), process.name, baseline=main_baseline)
        self.budget: Budget | None = None
        self.events: list[Event] = []
        self.notes: set[str] = set()
        self.library_paths: dict[str, str] = {}  # by file name, for naming its sites
        self.is_alive = True
        self.birth: int | None = None
        self._budgets = budgets
        self._cpus: frozenset[int] = frozenset()
        self._sampled_at = self._progressed_at = process.started
        self._throttled_before: float | None = None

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
        interval = self.ledger.book(readings, now - self._sampled_at, available or float("inf"))
        if not was_replaced:
            self._sampled_at = max(now, self._sampled_at)
        if sum(interval.cpu_by_pool.values()) > 0:
            self._progressed_at = now
        if self.is_alive and (interval.busy_cpus or needs_budget):
            self._update_budget(interval.busy_cpus)
        self._update_throttling()
        return interval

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
        throttled = limits.throttled_seconds(self.budget.quota) if self.budget and self.budget.quota else None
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
        if self.is_alive and self._sampled_at - self._progressed_at >= _STALL_SECONDS:
            stat = procfs.stat(self.pid)
            process.stalled = bool(stat and stat.state == "S")
            process.blocked_in = AddressSpace(self.pid).sleeping_in() if process.stalled else ""
        self._complete()
        process.ended = max(process.ended, process.started, *(event.time for event in self.events))
