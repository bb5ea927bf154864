"""Adds up one process's thread times by pool, from one sample to the next."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from unspin.record.model import MAIN, OTHER, PYTHON, PoolUse, Thread
from unspin.system import procfs
from unspin.system.procfs import Times

# A thread or pool counts as busy when it ran, or waited to run, for this share of an interval. Counting the wait keeps
# the measure the same on a machine that others are loading.
BUSY_SHARE = 0.25
# The kernel's counters move once per tick, so shorter intervals say little.
_SHORTEST_INTERVAL = 0.02
# What a busy thread has used at least on a free CPU. On a crowded one, threads that merely start wait for long too.
_LEAST_WORK_SECONDS = BUSY_SHARE * _SHORTEST_INTERVAL
_KEPT_THREADS = 32
_NOT_POOLS = (MAIN, PYTHON, OTHER)
NO_TIME = Times(0.0, 0.0)


@dataclass
class Account:
    """The threads that start in one library."""

    use: PoolUse
    ended: Times = NO_TIME
    threads: int = 0
    rate: Times = NO_TIME  # CPUs used and awaited in the last interval


@dataclass
class LiveThread:
    account: Account
    thread: Thread
    creator: int = 0
    baseline: Times = NO_TIME  # what it had used before we came
    samples: int = 0
    times_slept: int | None = None


@dataclass
class Interval:
    """What happened since the last sample."""

    cpu_by_pool: dict[str, float] = field(default_factory=dict)
    wait: float = 0.0
    has_busy_pool: bool = False
    busy_cpus: frozenset[int] = frozenset()  # where its busy threads may run


class Ledger:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self.accounts: dict[str, Account] = {}
        self.live: dict[int, LiveThread] = {}
        self._ended: list[Thread] = []

    def account(self, key: str, pool: str, library: str = "") -> Account:
        if key not in self.accounts:
            self.accounts[key] = Account(PoolUse(pool=pool, library=library, is_library=".so" in library))
        return self.accounts[key]

    def add(self, tid: int, account: Account, name: str, creator: int = 0, baseline: Times = NO_TIME) -> None:
        self.live[tid] = LiveThread(account, Thread(tid=tid, name=name, pool=account.use.pool), creator, baseline)

    def remove(self, tid: int) -> LiveThread:
        gone = self.live.pop(tid)
        self._ended.append(gone.thread)
        if len(self._ended) > 4 * _KEPT_THREADS:
            self._ended = _busiest(self._ended)
        return gone

    def busiest_threads(self) -> list[Thread]:
        return _busiest([*self._ended, *(live.thread for live in self.live.values())])

    def total(self) -> Times:
        uses = [account.use for account in self.accounts.values()]
        return Times(sum(use.cpu_seconds for use in uses), sum(use.wait_seconds for use in uses))

    def restart(self) -> None:
        """What was used so far no longer counts."""
        self._ended = []
        for live in self.live.values():
            thread = live.thread
            live.baseline = Times(live.baseline.cpu + thread.cpu_seconds, live.baseline.wait + thread.wait_seconds)
            thread.cpu_seconds = thread.wait_seconds = 0.0
        for account in self.accounts.values():
            account.ended, use = NO_TIME, account.use
            use.early_cpu_seconds += use.cpu_seconds
            use.cpu_seconds = use.wait_seconds = use.active_seconds = use.overlap_seconds = use.caller_seconds = 0.0
            use.busy_threads = use.jobs = use.short_lived = 0

    def book(self, readings: dict[int, Times], seconds: float, available_cpus: float) -> Interval:
        """Takes the threads' times so far. A thread without a reading keeps its last one."""
        members: dict[int, list[LiveThread]] = {id(account): [] for account in self.accounts.values()}
        busy: set[int] = set()
        is_long_enough = seconds >= _SHORTEST_INTERVAL
        for tid, live in self.live.items():
            members[id(live.account)].append(live)
            live.samples += 1
            wanted = _advance(live, readings[tid]) if tid in readings else 0.0
            if tid in readings and wanted >= BUSY_SHARE * seconds and is_long_enough:
                busy.add(tid)
            if live.account.use.pool not in _NOT_POOLS and (wanted or live.samples == 1):
                self._count_sleeps(live)

        interval = Interval()
        for account in self.accounts.values():
            threads = members[id(account)]
            spent = _settle(account, threads, seconds)
            pool = account.use.pool
            interval.cpu_by_pool[pool] = interval.cpu_by_pool.get(pool, 0.0) + spent.cpu
            interval.wait += spent.wait
            if busy_threads := [live for live in threads if live.thread.tid in busy]:
                interval.busy_cpus |= self._note_busy(account, busy_threads)
        if is_long_enough:
            interval.has_busy_pool = self._note_active_pools(seconds, available_cpus)
        return interval

    def _count_sleeps(self, live: LiveThread) -> None:
        if (slept := procfs.times_slept(self._pid, live.thread.tid)) is None:
            return
        if live.times_slept is not None or live.baseline == NO_TIME:
            live.account.use.jobs += max(0, slept - (live.times_slept or 0))
        live.times_slept = slept

    def _note_busy(self, account: Account, threads: list[LiveThread]) -> frozenset[int]:
        workers = sum(live.baseline.cpu + live.thread.cpu_seconds >= _LEAST_WORK_SECONDS for live in threads)
        account.use.busy_threads = max(account.use.busy_threads, workers)
        tids = {live.thread.tid for live in threads}
        if account.use.pool not in _NOT_POOLS:
            tids |= {live.creator if live.creator in self.live else self._pid for live in threads}
        masks = [procfs.affinity(tid) for tid in tids]
        cpus = frozenset().union(*masks)
        # A thread that has just ended has no mask, and the others' would understate the pool's.
        if all(masks) and (len(threads) >= account.use.busy_threads or account.use.cpus is None):
            account.use.cpus = len(cpus)
        return cpus

    def _note_active_pools(self, seconds: float, available_cpus: float) -> bool:
        active = [account for account in self.accounts.values() if sum(account.rate) >= BUSY_SHARE]
        pools = [account for account in active if account.use.pool not in _NOT_POOLS]
        callers = min(1.0, sum(sum(account.rate) for account in active if account.use.pool in (MAIN, PYTHON)))
        for account in active:
            account.use.active_seconds += seconds
            account.use.caller_seconds += seconds * callers
        if len(pools) > 1 and sum(sum(account.rate) for account in active) > available_cpus + BUSY_SHARE / 2:
            for account in pools:
                account.use.overlap_seconds += seconds
        return bool(pools)


def _advance(live: LiveThread, times: Times) -> float:
    thread = live.thread
    before = thread.cpu_seconds + thread.wait_seconds
    thread.cpu_seconds = max(thread.cpu_seconds, times.cpu - live.baseline.cpu)
    thread.wait_seconds = max(thread.wait_seconds, times.wait - live.baseline.wait)
    return thread.cpu_seconds + thread.wait_seconds - before


def _settle(account: Account, threads: list[LiveThread], seconds: float) -> Times:
    """Brings the account's totals up to date, and gives what was added."""
    use = account.use
    cpu = max(use.cpu_seconds, account.ended.cpu + sum(live.thread.cpu_seconds for live in threads))
    wait = max(use.wait_seconds, account.ended.wait + sum(live.thread.wait_seconds for live in threads))
    spent = Times(cpu - use.cpu_seconds, wait - use.wait_seconds)
    use.cpu_seconds, use.wait_seconds = cpu, wait
    use.peak_threads = max(use.peak_threads, len(threads))
    account.threads = len(threads)
    account.rate = Times(spent.cpu / seconds, spent.wait / seconds) if seconds > 0 else NO_TIME
    return spent


def _busiest(threads: Iterable[Thread]) -> list[Thread]:
    return sorted(threads, key=lambda thread: -thread.cpu_seconds)[:_KEPT_THREADS]
