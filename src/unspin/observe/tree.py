"""Samples a process and its descendants, and sums them up in a record of bounded size."""

import functools
import os
import time

from unspin.observe import layout
from unspin.observe.context import recorded_budget
from unspin.observe.endings import Endings, decode_status
from unspin.observe.inside import InsideProcess
from unspin.observe.ledger import Interval
from unspin.observe.limits import Budgets
from unspin.observe.outside import DENIED, UNNAMED, OutsideProcess
from unspin.observe.process import WatchedProcess
from unspin.observe.shared import SharedMemory, Slot
from unspin.observe.symbols import region_name
from unspin.observe.timeline import Timeline
from unspin.record.model import Record, Run
from unspin.system import procfs

MAX_KEPT_PROCESSES = 64
MAX_KEPT_EVENTS = 2000
# Sampling gets this share of one CPU: on a full machine it takes that much from the program.
_SAMPLING_SHARE = 0.005
_PAUSE_RANGE = (0.05, 5.0)
_CURIOUS_PAUSE = 0.1
_USUAL_COST = 0.002
_NAMED_SITES = 40


class WatchedTree:
    def __init__(self, root: int, memory: SharedMemory | None = None, origin_ns: int | None = None) -> None:
        """Without `origin_ns`, the time at which we started it, the tree ran before we came."""
        self.root = root
        self.live: dict[int, WatchedProcess] = {}
        self.pause = _PAUSE_RANGE[0]  # until the next sample is due
        self._memory = memory
        self._is_older = origin_ns is None
        self._origin_ns = time.monotonic_ns() if origin_ns is None else origin_ns
        self._budgets = Budgets()
        self._timeline = Timeline()
        self.endings = Endings(memory, self._origin_ns)
        self._root_status: int | None = None
        self._examined: set[int] = set()
        self._slots_in_use: set[int] = set()
        self._claims_seen = 0
        self._kept: list[WatchedProcess] = []
        self._root_program: WatchedProcess | None = None
        self._notes: set[str] = set()
        self._totals = Run()
        self._mean_cost = self._measured_from = 0.0

    def now(self) -> float:
        return (time.monotonic_ns() - self._origin_ns) / 1e9

    def is_running_out_of_slots(self) -> bool:
        return self._memory is not None and self._memory.header().claims - self._claims_seen > layout.MAX_SLOTS // 4

    def sample(self) -> None:
        cost = -time.thread_time()
        intervals = self._adopt_slots() if self._memory else []
        self._retire_the_dead()
        self._adopt_descendants()
        now = self.now()
        for watched in list(self.live.values()):
            intervals.append(watched.sample(now, needs_budget=watched.pid == self.root))
            if isinstance(watched, InsideProcess) and (stat := watched.unobserved_successor()):
                self._hand_over(watched, OutsideProcess(watched.pid, stat, now, self._budgets, is_older=False))
        # A process may have claimed a slot just before it died, which only the next sample matches to it.
        if not self._memory:
            self._retire_the_dead()
        self._is_older = False
        threads = sum(len(watched.ledger.live) for watched in self.live.values() if watched.is_alive)
        self._timeline.add(now, intervals, threads)
        # Smoothed, so that one costly sample, such as the first, does not leave a long gap.
        cost = min(cost + time.thread_time(), 4 * self._mean_cost + _USUAL_COST)
        self._mean_cost += (cost - self._mean_cost) / 8
        longest = min(_PAUSE_RANGE[1], (now - self._measured_from) / 4)
        self.pause = max(min(self._mean_cost / _SAMPLING_SHARE, longest), _PAUSE_RANGE[0])
        if any(watched.is_curious for watched in self.live.values()):
            self.pause = min(self.pause, _CURIOUS_PAUSE)

    def measure_afresh(self) -> float:
        """Drops the times and the counts of calls so far, and says when that was."""
        self.sample()
        now = self.now()
        for watched in self.live.values():
            watched.measure_afresh(now)
        self._totals.cpu_seconds = self._totals.wait_seconds = self._totals.throttled_seconds = 0.0
        self.pause, self._measured_from = _PAUSE_RANGE[0], now
        return now

    def _adopt_slots(self) -> list[Interval]:
        assert self._memory
        header = self._memory.header()
        self._claims_seen = header.claims
        fresh = []
        for index, owner in enumerate(header.owners[:]):
            if owner and index not in self._slots_in_use:
                slot = Slot(self._memory, index)
                if slot.head.ready and slot.head.pid == owner:
                    fresh.append(slot)
                elif procfs.stat(owner) is None and not Slot(self._memory, index).head.ready:
                    self._memory.free(index)  # its process died as it claimed it
        intervals = []
        for slot in sorted(fresh, key=lambda slot: slot.head.start_ns):
            self._slots_in_use.add(slot.index)
            watched = InsideProcess(slot, self._origin_ns, self._budgets)
            if former := self.live.get(watched.pid):
                # An exec, or a process that has only now done something about threads.
                intervals.append(former.sample(self.now(), was_replaced=True))
                self._hand_over(former, watched)
            else:
                self._watch(watched)
        return intervals

    def _hand_over(self, former: WatchedProcess, watched: WatchedProcess) -> None:
        """A launcher that only calls exec is folded into its program; one that had threads is listed by itself."""
        former.is_alive, former.has_exited = False, True
        had_threads = isinstance(former, InsideProcess) and any(entry.created for entry in former.slot.libraries())
        watched.continue_from(former, is_listed_apart=had_threads)
        self._retire(former, is_worth_keeping=had_threads)
        self._watch(watched)

    def _retire_the_dead(self) -> None:
        for watched in [watched for watched in self.live.values() if not watched.is_alive]:
            self._learn_ending(watched)
            self._retire(watched)

    def _learn_ending(self, watched: WatchedProcess) -> None:
        status = self.endings.note_end_of(watched.process)
        watched.has_exited = status is not None and os.WIFEXITED(status)
        if watched.pid == self.root:
            self._root_status = status
        elif status is None and not self._memory:
            self._totals.unknown_endings += 1

    def _adopt_descendants(self) -> None:
        """Only processes that are new since the last sample are read, however many the machine has."""
        pids = procfs.process_ids() | {self.root}
        stats = {pid: stat for pid in pids - self._examined - self.live.keys() if (stat := procfs.stat(pid))}
        self._examined = pids
        adopted = True
        while adopted:
            adopted = False
            for pid, stat in list(stats.items()):
                is_root = pid == self.root and self._root_program is None
                if is_root or (stat.parent in self.live and not stat.has_ended and pid != os.getpid()):
                    self._watch(OutsideProcess(pid, stats.pop(pid), self.now(), self._budgets, self._is_older))
                    adopted = True

    def _watch(self, watched: WatchedProcess) -> None:
        watched.parent = self.live.get(watched.process.parent)
        self.live[watched.pid] = watched
        self.endings.follow(watched.pid)
        if watched.pid == self.root:
            self._root_program = watched

    def _retire(self, watched: WatchedProcess, is_worth_keeping: bool = True) -> None:
        del self.live[watched.pid]
        watched.finish()
        if isinstance(watched, InsideProcess) and self._memory and not watched.is_alive:
            self._memory.free(watched.slot.index)
            self._slots_in_use.discard(watched.slot.index)
        if not is_worth_keeping:
            return
        process, totals = watched.process, self._totals
        totals.processes += 1
        totals.cpu_seconds += process.cpu_seconds
        totals.wait_seconds += process.wait_seconds
        totals.throttled_seconds = max(totals.throttled_seconds, process.throttled_seconds)
        totals.hidden_processes += bool(watched.notes & {DENIED, UNNAMED})
        self._notes |= watched.notes
        self._kept.append(watched)
        if len(self._kept) >= 2 * MAX_KEPT_PROCESSES:
            self._keep_the_weightiest()

    def _keep_the_weightiest(self) -> None:
        def weight(watched: WatchedProcess) -> tuple[bool, bool, float]:
            process = watched.process
            has_fault = process.failure or process.stale_teams or any(site.short_calls for site in process.sites)
            is_notable = bool(has_fault or process.awaits == "lock" or process.raised)
            return watched is self._root_program, is_notable, process.cpu_seconds + process.wait_seconds

        self._kept = sorted(self._kept, key=weight, reverse=True)[:MAX_KEPT_PROCESSES]

    def complete(self, record: Record, run: Run) -> Record:
        """Ends the watch, and fills `record` and `run` with what the samples so far have shown."""
        self._retire_the_dead()
        for watched in list(self.live.values()):
            self._retire(watched)
        self._keep_the_weightiest()
        run.pid = self.root
        run.cpu_seconds = max(run.cpu_seconds, self._totals.cpu_seconds)
        run.wait_seconds, run.throttled_seconds = self._totals.wait_seconds, self._totals.throttled_seconds
        run.processes = max(self._totals.processes, self._memory.header().processes if self._memory else 0)
        run.endings = self.endings.close(self.root, {watched.pid for watched in self._kept})
        run.unknown_endings = self._totals.unknown_endings + self.endings.lost
        run.hidden_processes = self._totals.hidden_processes
        if record.kind == "pid" and self._root_status is not None:
            run.exit_code, run.signal = decode_status(self._root_status)
        if record.kind == "pid" and self._root_program and self._root_program.budget:
            record.budget = recorded_budget(self._root_program.budget)
        for watched in self._kept:
            budget = watched.budget and recorded_budget(watched.budget)
            watched.process.budget = None if budget == record.budget else budget
        events = [event for watched in self._kept for event in watched.events]
        record.run = run
        record.events = sorted(events[:MAX_KEPT_EVENTS], key=lambda event: event.time)
        record.samples = self._timeline.samples()
        self._name_sites()
        self._kept.sort(key=lambda watched: (watched is not self._root_program, watched.process.started))
        record.processes = [watched.process for watched in self._kept]
        record.notes += [*sorted(self._notes), *self._notes_on_limits(len(events))]
        return record

    def _name_sites(self) -> None:
        name_of = functools.cache(region_name)
        sites = [(site, watched) for watched in self._kept for site in watched.process.sites]
        sites.sort(key=lambda pair: (not pair[0].short_calls, not pair[0].unfinished, -pair[0].seconds))
        for site, watched in sites:
            if name_of.cache_info().misses >= _NAMED_SITES:
                break
            starter = watched.starters.get((site.library, site.offset), 0)
            site.symbol = name_of(watched.library_paths.get(site.library, ""), site.offset, starter)

    def _notes_on_limits(self, events: int) -> list[str]:
        notes = []
        if self._totals.processes > len(self._kept):
            notes.append(f"Only the {len(self._kept)} processes that matter most are listed.")
        if events > MAX_KEPT_EVENTS:
            notes.append(f"The timeline keeps {MAX_KEPT_EVENTS} of {events} events.")
        if self._memory and (turned_away := self._memory.header().turned_away):
            notes.append(f"{turned_away} processes were seen only from outside: {layout.MAX_SLOTS} can report at once.")
        if not procfs.has_scheduler_statistics():
            notes.append("This kernel keeps no scheduler statistics, so time spent waiting for a CPU is unknown.")
        return notes
