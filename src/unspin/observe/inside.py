"""Watches a process in which the observer library runs."""

import errno
import functools
import os
import re
from typing import NamedTuple, cast

from unspin.observe import layout, limits
from unspin.observe.ledger import Account
from unspin.observe.owners import describe_library, is_python, pool_of_library, pool_of_threads
from unspin.observe.process import WatchedProcess
from unspin.observe.shared import MEMORY_NAME, Slot
from unspin.observe.source_lines import package_of, source_line
from unspin.record.model import (
    OTHER,
    UNSPIN,
    AddressUse,
    CountRequest,
    Event,
    EventKind,
    Library,
    Process,
    RaisedSignal,
    Site,
    SourceLine,
    ThreadFailure,
)
from unspin.record.variables import threading_variables
from unspin.system import procfs
from unspin.system.procfs import Times
from unspin.system.supervisor import signal_name
from unspin.words import as_text

MAX_KEPT_SITES = 64
_LARGEST_COUNT = 2**62
# What these set, the program's own code has asked for.
_ACT_FOR_THE_PROGRAM = ("libffi", "libR.", "liboctave", "liboctinterp", "libjulia")
_SETS_A_COUNT = re.compile(r"(?:set_?\w*threads|threadpool_limits|\.limit(?=\())(?:\((?:\w+=)?(\d+)[,)])?", re.I)
_REQUEST = layout.EventKind.EVENT_REQUEST
CUT_TIMELINE = f"The timeline keeps a process's first {layout.EVENTS_PER_KIND} events of each kind; there were more."


class _File(NamedTuple):
    path: str
    runtime_kind: int

    @property
    def name(self) -> str:
        return os.path.basename(self.path)


class InsideProcess(WatchedProcess):
    def __init__(self, slot: Slot, origin_ns: int, budgets: limits.Budgets) -> None:
        self.slot = slot
        self._origin_ns = origin_ns
        self._files: dict[int, _File] = {}
        self._stat: procfs.Stat | None = None
        head = slot.head
        command = slot.items(head.command)
        entries = (entry.partition("=") for entry in slot.items(head.variables))
        process = Process(
            pid=head.pid,
            parent=head.parent,
            name=os.path.basename(command[0])[:15] if command else "",
            command=command,
            started=self._seconds(head.start_ns),
            forked=bool(head.forked),
            observed=True,
            variables=threading_variables({name: value for name, _, value in entries}),
            start_cpus=head.start_cpus or None,
        )
        super().__init__(process, budgets)
        self._checked = {(process.name, False)}

    def unobserved_successor(self) -> procfs.Stat | None:
        """Set once an exec has left the observer behind: a static program, another user or a cleared environment."""
        stat = self._stat
        if stat is None or not self.is_alive:
            return None
        has_strangers = stat.threads > self.slot.head.threads_alive
        if (stat.name, has_strangers) in self._checked:
            return None
        mappings = procfs.maps(self.pid)
        if not procfs.has_memory(self.pid):
            return None
        self._checked.add((stat.name, has_strangers))
        is_gone = has_strangers if mappings is None else bool(mappings) and MEMORY_NAME.encode() not in mappings
        return stat if is_gone else None

    def measure_afresh(self, now: float) -> None:
        self.slot.restart()
        super().measure_afresh(now)

    def _seconds(self, time_ns: int) -> float:
        return max(0.0, (time_ns - self._origin_ns) / 1e9)

    def _file(self, index: int) -> _File:
        return self._files.get(index, _File("", layout.RuntimeKind.NO_RUNTIME))

    def _account(self, index: int) -> Account:
        file = self._file(index)
        return self.ledger.account(file.path or OTHER, pool_of_threads(*file), file.name)

    def _read_threads(self, stat: procfs.Stat | None) -> dict[int, Times]:
        self._stat = stat
        self.slot.refresh()
        head = self.slot.head
        # In this order: a thread that ends meanwhile is then missed once, and not counted twice.
        self._read_libraries()
        entries = {entry.tid: entry for entry in self.slot.threads()}
        for tid in self.ledger.live.keys() - entries.keys() - {self.pid}:
            self.ledger.remove(tid)
        readings = {}
        for tid, entry in entries.items():
            if tid not in self.ledger.live and entry.library in self._files:
                self.ledger.add(tid, self._account(entry.library), "", entry.creator_tid)
            readings[tid] = (stat and procfs.thread_times(self.pid, tid)) or Times(
                entry.cpu_ns / 1e9, entry.wait_ns / 1e9
            )
        at_exit = Times(head.main_cpu_ns / 1e9, head.main_wait_ns / 1e9)
        readings[self.pid] = (stat and procfs.thread_times(self.pid, self.pid)) or at_exit
        return readings

    def _read_libraries(self) -> None:
        self._libraries = {index: entry for index, entry in enumerate(self.slot.libraries()) if entry.ready}
        ended: dict[int, tuple[Account, Times]] = {}
        for index, entry in self._libraries.items():
            if index not in self._files:
                self._files[index] = _File(_real_path(self.slot.text(entry.path)), entry.runtime_kind)
            if entry.created:
                # A library that was unloaded and loaded again has two entries, and one account.
                account = self._account(index)
                cpu, wait = ended[id(account)][1] if id(account) in ended else (0.0, 0.0)
                ended[id(account)] = account, Times(cpu + entry.ended_cpu_ns / 1e9, wait + entry.ended_wait_ns / 1e9)
        for account, times in ended.values():
            account.ended = times

    def finish(self) -> None:
        for index, entry in self._libraries.items():
            if entry.created:
                use = self._account(index).use
                use.created += entry.created
                use.short_lived += entry.short_lived
                use.creation_seconds += entry.creation_ns / 1e9
                use.peak_threads = max(use.peak_threads, entry.peak_alive)
                use.creators = max(use.creators, entry.peak_creators)
                use.threads_at_fork = max(use.threads_at_fork or 0, entry.threads_at_fork)
                use.started = self._seconds(entry.started_ns) if use.started is None else use.started
        super().finish()

    def _complete(self) -> None:
        head, process = self.slot.head, self.process
        process.ended = max(process.ended, self._seconds(head.exit_ns))
        process.peak_threads = max(process.peak_threads, head.peak_threads)
        process.peak_callers = head.peak_callers
        process.stale_teams = min(head.stale_teams, _LARGEST_COUNT)
        described = (
            describe_library(*self._file(index), self._seconds(entry.loaded_ns))
            for index, entry in self._libraries.items()
        )
        libraries = {library.path: library for library in described if library}
        self._book_openblas_waits(libraries)
        self._book_counts(libraries)
        self._book_requests(libraries)
        process.libraries = sorted(libraries.values(), key=lambda library: library.loaded)
        process.on_unspin = any(library.pool == UNSPIN for library in process.libraries)
        self.library_paths = {file.name: file.path for file in self._files.values()}
        self._complete_sites()
        self.events = [
            event for entry in self.slot.events() if entry.kind != _REQUEST and (event := self._event(entry))
        ]
        if max(head.events_by_kind[:_REQUEST]) > layout.EVENTS_PER_KIND:
            self.notes.add(CUT_TIMELINE)
        if head.failure.time_ns:
            self._complete_failure(head.failure)
        if head.raised_signal:
            raiser = self._file(head.raising_library).name
            process.raised = RaisedSignal(
                signal=signal_name(head.raised_signal), library=raiser, in_worker=bool(head.raised_in_worker)
            )
        if head.address_space_limit:
            process.address_space = AddressUse(
                limit=min(head.address_space_limit, _LARGEST_COUNT),
                peak=head.address_space_peak,
                stack_size=min(head.stack_size, _LARGEST_COUNT),
                refused=min(head.refusal.size, _LARGEST_COUNT),
                refused_library=self._file(head.refusal.library).name,
                used=head.refusal.used,
            )

    def _book_counts(self, libraries: dict[str, Library]) -> None:
        for index, entry in self._libraries.items():
            if library := libraries.get(self._file(index).path):
                library.loaded_cpus = entry.loaded_cpus or None
                library.unlimited_calls = entry.unlimited_calls
                library.main_count, library.other_count = entry.main_count, entry.other_count
                library.buffers, library.buffer_size = entry.buffers, min(entry.buffer_size, _LARGEST_COUNT)
                library.buffer_places, library.buffers_wanted = entry.buffer_places, entry.buffers_wanted
                library.risky_rounds = entry.risky_rounds
                library.has_early_buffers = bool(entry.has_early_buffers)

    def _book_requests(self, libraries: dict[str, Library]) -> None:
        def library_at(index: int) -> Library:
            file = self._file(index)
            return libraries.setdefault(file.path, Library(name=file.name, path=file.path))

        for event in self.slot.events():
            if event.kind == _REQUEST:
                caller = os.path.basename(self.slot.text(event.name))
                library_at(event.library).requests.append(
                    self._request(event.time_ns, event.number, event.place, caller)
                )
        for index, entry in self._libraries.items():
            if entry.left_count:
                left = library_at(index).left_behind = self._request(entry.left_ns, entry.left_count, entry.left_at)
                left.former = min(entry.count_before_left, _LARGEST_COUNT)

    def _request(self, time_ns: int, count: int, place: layout.Place, caller: str = "") -> CountRequest:
        request = CountRequest(time=self._seconds(time_ns), count=min(count, _LARGEST_COUNT), caller=caller)
        request.origin, request.package = self._origin(place)
        # A library also repeats its default by such a call: PyTorch in each thread, and threadpoolctl, at the end of a
        # block, for the pools that it never limited.
        lines = (request.origin, source_line(self.slot.text(place.package_file), place.package_line))
        is_own = ".so" not in caller if caller else not request.package
        request.is_spelled_out = is_own or any(line and _asks_for(line.text, count) for line in lines)
        return request

    def _origin(self, place: layout.Place) -> tuple[SourceLine | None, str]:
        user_file, package_file = self.slot.text(place.user_file), self.slot.text(place.package_file)
        path, line = (user_file, place.user_line) if user_file else (package_file, place.package_line)
        return source_line(path, min(line, _LARGEST_COUNT)) if path else None, package_of(package_file)

    def _book_openblas_waits(self, libraries: dict[str, Library]) -> None:
        for index, entry in self._libraries.items():
            if not entry.has_timed_waits or not (library := libraries.get(self._file(index).path)):
                continue
            in_calls = (entry.caller_spin_ns + entry.worker_spin_ns) / 1e9
            library.call_spin_seconds = (library.call_spin_seconds or 0.0) + in_calls
            if entry.created:
                use = self._account(index).use
                use.spin_seconds = (use.spin_seconds or 0.0) + (entry.idle_spin_ns + entry.worker_spin_ns) / 1e9
                use.caller_spin_seconds += entry.caller_spin_ns / 1e9
                use.jobs = max(use.jobs, entry.jobs)

    def _complete_sites(self) -> None:
        entries = self.slot.sites()
        if self.slot.head.site_count <= layout.MAX_SITES:
            self._estimate_spin(entries)
        entries.sort(key=lambda entry: (not entry.short_calls, entry.calls == entry.finished, -entry.duration_ns))
        sites = [self._site(entry) for entry in entries[:MAX_KEPT_SITES]]
        self.process.sites = sorted(sites, key=lambda site: -site.seconds)

    def _estimate_spin(self, entries: list[layout.Site]) -> None:
        """What a runtime's workers spent outside the bodies of its regions, where all of those were seen."""
        for index, library in self._libraries.items():
            own = [entry for entry in entries if entry.ready and entry.runtime == index]
            # A region that has not ended holds work that nobody has counted, which only many calls outweigh.
            is_counted = all(entry.calls == entry.finished or entry.calls > 100 for entry in own)
            if own and is_counted and library.created and library.runtime_kind and not library.has_unseen_regions:
                use = self._account(index).use
                use.spin_seconds = max(0.0, use.cpu_seconds - sum(entry.worker_ns for entry in own) / 1e9)

    def _site(self, entry: layout.Site) -> Site:
        same = (
            "calls parallel_calls requested_min requested_max team_min team_max short_calls short_requested short_team"
        )
        origin, package = self._origin(entry.place)
        self.starters[self._file(entry.library).name, entry.offset] = entry.starter_offset
        return Site(
            origin=origin,
            package=package,
            library=self._file(entry.library).name or ("generated code" if entry.ready else "all further sites"),
            offset=entry.offset,
            runtime=self._file(entry.runtime).name,
            seconds=entry.duration_ns / 1e9,
            dynamic_calls=entry.dynamic_calls,
            unfinished=max(0, entry.calls - entry.finished),
            work_seconds=entry.work_ns / 1e9,
            worker_seconds=entry.worker_ns / 1e9,
            caller_spin_seconds=entry.caller_spin_ns / 1e9,
            tiny_calls=min(entry.tiny_calls, entry.parallel_calls),
            **{name: getattr(entry, name) for name in same.split()},
        )

    def _event(self, entry: layout.Event) -> Event | None:
        kind = cast(EventKind, layout.EventKind(entry.kind).name.removeprefix("EVENT_").lower())
        file = self._file(entry.library)
        event = Event(time=self._seconds(entry.time_ns), pid=self.pid, kind=kind, name=file.name, number=entry.number)
        if kind == "load":
            event.value = pool_of_library(*file)
            if not describe_library(*file):
                return None
        elif kind == "threads":
            event.name = self._account(entry.library).use.pool
        elif kind == "mask":
            event.value = self.slot.text(entry.value)
        elif kind == "variable":
            event.name = self.slot.text(entry.name)
            kept = threading_variables({event.name: self.slot.text(entry.value)})
            if event.name not in kept:
                return None
            event.value = kept[event.name] if entry.has_value else None
            if ".so" in file.name and not is_python(file.path) and not file.name.startswith(_ACT_FOR_THE_PROGRAM):
                event.package = pool_of_library(*file) or "a native library"
        event.origin, package = self._origin(entry.place)
        event.package = package or event.package
        return event

    def _complete_failure(self, entry: layout.Failure) -> None:
        pool, error = self._account(entry.library).use.pool, errno.errorcode.get(entry.error, "")
        self.process.failure = ThreadFailure(
            pool=pool,
            error=error,
            count=entry.count,
            threads=entry.threads,
            pids_max=entry.pids_max or None,
            pids_refusals=limits.pids_refusals(self.slot.text(entry.cgroups)),
            process_limit=min(entry.process_limit, _LARGEST_COUNT) or None,
            stack_fits=bool(entry.stack_fits),
            address_space_limit=min(entry.address_space_limit, _LARGEST_COUNT) or None,
            address_space_used=entry.address_space_used,
            stack_size=min(entry.stack_size, _LARGEST_COUNT),
        )
        time = self._seconds(entry.time_ns)
        self.events.append(
            Event(time=time, pid=self.pid, kind="thread-failed", name=pool, value=error, number=entry.threads)
        )


@functools.lru_cache(maxsize=4096)
def _real_path(path: str) -> str:
    """conda's libgomp.so.1 can be a link to LLVM's runtime. A relative path meant another folder than ours."""
    return as_text(os.path.realpath(path)) if os.path.isabs(path) else path


def _asks_for(line: str, count: int) -> bool:
    """Whether this line sets a count, and does not spell out another."""
    return any(number in ("", str(count)) for number in _SETS_A_COUNT.findall(line))
