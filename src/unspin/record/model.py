"""The record's format. docs/records.md describes it.

Times are seconds since observation began. A field added later needs a default; any other change needs a new VERSION.
Fields marked "private" can name a person, a path or their code, so redaction has to cover them.
"""

from typing import Annotated, Literal

import msgspec

from unspin.catalog import POOLS
from unspin.record.environment import Environment

FORMAT = "unspin-record"
VERSION = 1

# The bounds keep arithmetic on a hand-edited record finite.
Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e15)]
Cpus = Annotated[float, msgspec.Meta(ge=0, le=1e15)]

EventKind = Literal["load", "variable", "count", "mask", "fork", "threads", "thread-failed"]
# What a sleeping thread waits for. Only its own process can release a "lock"; "input" is all that comes from outside.
Awaited = Literal["", "lock", "timer", "child", "input"]

# Owners of threads that are no adapter's pool.
MAIN = "main"
PYTHON = "python"
OTHER = "other"
UNSPIN = "unspin"  # the workers of unspin's own runtime
_OWNER_TITLES = {MAIN: "main threads", PYTHON: "Python threads", OTHER: "other threads", UNSPIN: "unspin's runtime"}


def pool_title(name: str) -> str:
    return POOLS[name].title if name in POOLS else _OWNER_TITLES.get(name, name)


class _Part(msgspec.Struct, kw_only=True, omit_defaults=True):
    pass


class CpuBudget(_Part, kw_only=True):
    """What `unspin budget` reports. None means unknown, or no such limit."""

    threads: Annotated[int, msgspec.Meta(ge=1, le=2**62)] = 1
    limited_by: str = "unknown"  # "cores", "affinity", "quota", "slurm", "sge", "lsf", "pbs" or "unknown"
    reason: str = ""
    logical_cpus: Count | None = None
    physical_cores: Count | None = None
    efficiency_cores: Count = 0
    online_cpus: Count | None = None
    quota_cpus: Cpus | None = None
    slurm_cpus: Count | None = None
    pids_max: Count | None = None
    process_limit: Count | None = None


class Machine(_Part, kw_only=True):
    system: str = ""
    release: str = ""
    architecture: str = ""
    cpu_model: str = ""
    hostname: str = ""  # private


class SourceLine(_Part, kw_only=True):
    """A line of a Python program. All of it is private."""

    file: str
    line: Count = 0
    text: str = ""


class Event(_Part, kw_only=True):
    """One entry of the timeline.

    kind           name                   value                   number
    load           library file name      its pool
    variable       the variable           new value, None: unset
    count          OpenMP runtime's file                          the new default team size
    mask           library that asked     "self" or "other"       CPUs in the new mask
    fork                                                          the child's PID
    threads        the pool                                       1 (a pool's first thread)
    thread-failed  the pool               the error's name        threads alive in the process
    """

    time: Seconds
    pid: Count
    kind: EventKind
    name: str = ""
    value: str | None = None
    number: Count = 0
    origin: SourceLine | None = None  # private: the innermost line of the user's own code
    package: str = ""  # the installed Python package that acted on that line's behalf


class CountRequest(_Part, kw_only=True):
    """A call that set a pool's count."""

    time: Seconds
    count: Count
    caller: str = ""  # private: the file that made it; empty for ctypes
    origin: SourceLine | None = None  # private
    package: str = ""
    is_spelled_out: bool = False  # a line of Python or the program's own file asks for it, whatever the variables say
    former: Count = 0  # for a limit that was left behind: the count that it replaced


class Library(_Part, kw_only=True):
    """A loaded library that bears on threading."""

    name: str  # the file's name
    path: str = ""  # private
    pool: str = ""  # empty for one that only uses a pool, and for allocators
    openmp: Literal["", "gnu", "llvm", "intel"] = ""  # set for OpenMP runtimes: whose code it really is
    loaded: Seconds = 0.0
    # For an OpenBLAS whose waits were timed: the CPU time that callers and workers spent in them, inside its calls.
    call_spin_seconds: Seconds | None = None
    loaded_cpus: Count | None = None  # CPUs in the mask of the thread that loaded it
    # For an OpenMP runtime, other threads' regions that were larger than the main thread's count, and the two counts.
    unlimited_calls: Count = 0
    main_count: Count = 0
    other_count: Count = 0
    # For an OpenBLAS: its buffers, and whether it mapped some before its first thread.
    buffers: Count = 0
    buffer_size: Count = 0
    has_early_buffers: bool = False
    # Where more were wanted at once than its table has places for, both numbers.
    buffer_places: Count = 0
    buffers_wanted: Count = 0
    # And the rounds of jobs that ran beside another caller's, in scratch buffers which that caller could be given.
    risky_rounds: Count = 0
    alone_seconds: Seconds = 0.0  # of its process's: the stretches in which some of its code ran
    requests: list[CountRequest] = []  # the first few
    left_behind: CountRequest | None = None  # a limit that was written back after it had ended, and stayed


class Thread(_Part, kw_only=True):
    tid: Count
    name: str = ""  # private
    pool: str = OTHER
    cpu_seconds: Seconds = 0.0
    wait_seconds: Seconds = 0.0  # runnable, but without a CPU


class Sleeper(_Part, kw_only=True):
    """A thread of a stalled process."""

    tid: Count
    name: str = ""  # private
    pool: str = OTHER
    started_in: str = ""  # private: the `library` of its pool
    awaits: Awaited = ""
    library: str = ""  # private: the innermost file on its stack, past the system's
    reaches: list[str] = []  # private: of that file and those it links to, each that has or had threads
    origin: SourceLine | None = None  # private: the innermost line of the user's own code, or else of a package
    package: str = ""  # what that line had called: an installed package, or a module of the standard library


class PoolUse(_Part, kw_only=True):
    """The threads that one library started in one process. Threads that call into it belong to their own pool."""

    pool: str
    library: str = ""
    is_library: bool = False  # that file is a shared library, and not the program
    peak_threads: Count = 0
    busy_threads: Count = 0  # the most that wanted a CPU in one sampling interval, of those that have computed
    created: Count = 0
    short_lived: Count = 0  # ended within a second
    creators: Count = 0  # the most threads that had living workers here at once
    cpus: Count | None = None  # CPUs that these threads and their creators may run on
    cpu_seconds: Seconds = 0.0
    wait_seconds: Seconds = 0.0
    creation_seconds: Seconds = 0.0
    active_seconds: Seconds = 0.0  # wall time in which it wanted a CPU
    overlap_seconds: Seconds = 0.0  # the part of that in which another pool did too, and the CPUs were too few
    spin_seconds: Seconds | None = None  # CPU time outside regions' bodies, or in OpenBLAS's waits; None if unknown
    caller_spin_seconds: Seconds = 0.0  # its callers' CPU time in OpenBLAS's waits
    jobs: Count = 0  # how often its threads began to wait: as counted in OpenBLAS, and otherwise how often they slept
    started: Seconds | None = None  # its first thread
    threads_at_fork: Count | None = None  # the most that were alive across a fork; None if unknown
    early_cpu_seconds: Seconds = 0.0  # before --ready
    caller_seconds: Seconds = 0.0  # the part of `active_seconds` in which one of the program's threads wanted a CPU too


class Site(_Part, kw_only=True):
    """One parallel region of the program's code. Nested calls count in `calls` alone."""

    library: str  # private unless it belongs to an installed package
    offset: Count = 0
    symbol: str = ""  # private
    origin: SourceLine | None = None  # private: the line of Python that led to a recent call
    package: str = ""
    runtime: str = ""  # file name of the OpenMP runtime that ran it
    calls: Count = 0
    parallel_calls: Count = 0  # with a team of two or more
    seconds: Seconds = 0.0
    requested_min: Count = 0
    requested_max: Count = 0
    team_min: Count = 0
    team_max: Count = 0
    short_calls: Count = 0  # the team was smaller than requested
    short_requested: Count = 0  # the latest such request
    short_team: Count = 0  # and what it got
    dynamic_calls: Count = 0  # the runtime was free to shrink the team
    unfinished: Count = 0  # entered and never left
    # Estimated from a random sample of the parallel calls:
    work_seconds: Seconds = 0.0  # CPU time of all members inside the region's body
    worker_seconds: Seconds = 0.0  # the part of that which was not the caller's
    caller_spin_seconds: Seconds = 0.0  # the caller's CPU time in starting and awaiting the team
    tiny_calls: Count = 0  # too little work to share


class ThreadFailure(_Part, kw_only=True):
    """The first failure to create a thread, with the limits at that moment."""

    pool: str = OTHER
    error: str = ""
    count: Count = 1
    threads: Count = 0
    pids_max: Count | None = None
    pids_refusals: Count | None = None  # threads and processes that the cgroups' limits have refused
    process_limit: Count | None = None  # None for root, whom it does not bind
    stack_fits: bool = True  # a stack of that size could still be mapped
    address_space_limit: Count | None = None  # bytes, as are the next two
    address_space_used: Count = 0
    stack_size: Count = 0


class AddressUse(_Part, kw_only=True):
    """A process's address space under a limit, in bytes."""

    limit: Count
    peak: Count = 0
    stack_size: Count = 0  # of a new thread, by default
    # The latest mapping that did not fit, and what there was at that moment:
    refused: Count = 0
    refused_library: str = ""  # empty for the loader, which does not give the size: that is then the least possible
    used: Count = 0


class RaisedSignal(_Part, kw_only=True):
    """The latest signal that a process sent itself, with `raise` or `abort`."""

    signal: str
    library: str = ""
    in_worker: bool = False  # in a thread that this library started


class Ending(_Part, kw_only=True):
    """A descendant that did not exit with 0, however short its life."""

    pid: Count
    parent: Count = 0
    name: str = ""  # private
    forked: bool = False
    time: Seconds = 0.0
    exit_code: int | None = None
    signal: str | None = None


class Process(_Part, kw_only=True):
    pid: Count
    parent: Count = 0
    name: str = ""  # private
    command: list[str] = []  # private
    started: Seconds = 0.0
    ended: Seconds = 0.0  # when it was last known to be alive
    measured_from: Seconds = 0.0  # its times and counts of calls leave out what came before --ready
    forked: bool = False  # a copy of its parent that has not called exec
    observed: bool = False  # the observer library reported from inside it
    on_unspin: bool = False  # it had unspin's runtime loaded
    variables: dict[str, str] = {}  # threading variables as it started
    budget: CpuBudget | None = None  # where it differs from the record's
    start_cpus: Count | None = None  # CPUs in its mask as it started, or when first seen
    cpu_seconds: Seconds = 0.0
    wait_seconds: Seconds = 0.0
    throttled_seconds: Seconds = 0.0  # of the cgroup that holds its quota, so shared with its neighbours
    peak_threads: Count = 0
    peak_callers: Count = 0  # the most threads that were inside parallel regions at once
    stalled: bool = False  # all its threads were asleep, and used no CPU, when last seen
    blocked_in: str = ""  # then: the main thread's library, or "futex" where only that much is visible
    stalled_seconds: Seconds = 0.0  # for how long
    awaits: Awaited = ""  # the main thread; empty where that is hidden
    deadlocked: bool = False  # every thread awaited a lock
    blocked_under: str = ""  # the innermost file on the stack of a main thread that awaited a lock, past the system's
    alone_seconds: Seconds = 0.0  # for which a forked child kept a CPU busy with a single thread
    outlived_watch: bool = False
    listens: bool = False  # during some stall, it held a socket that accepts connections
    stale_teams: Count = 0  # regions begun after a fork on a pool that was left in the parent, and never finished
    failure: ThreadFailure | None = None
    address_space: AddressUse | None = None
    raised: RaisedSignal | None = None
    libraries: list[Library] = []
    pools: list[PoolUse] = []
    threads: list[Thread] = []  # the busiest
    sites: list[Site] = []  # the costliest
    sleepers: list[Sleeper] = []  # while it is stalled: the main thread first, and the pools' workers last


class Sample(_Part, kw_only=True):
    """The whole tree during the interval that ends at `time`."""

    time: Seconds
    cpus: dict[str, Cpus] = {}  # CPUs in use, by pool
    waiting: Cpus = 0.0  # mean number of threads that were runnable without a CPU
    threads: Count = 0
    pooled_processes: Cpus = 0.0  # mean number of processes in which a pool wanted a CPU


class Run(_Part, kw_only=True):
    command: list[str] = []  # private
    pid: Count = 0
    seconds: Seconds = 0.0
    # "stopped": we ended it at --duration; "running": we only watched, and it went on.
    ending: Literal["exited", "signalled", "stopped", "interrupted", "running", "vanished"] = "exited"
    exit_code: int | None = None
    signal: str | None = None
    cpu_seconds: Seconds = 0.0
    wait_seconds: Seconds = 0.0
    throttled_seconds: Seconds = 0.0
    processes: Count = 0  # all that were seen; the record lists those that matter most
    endings: list[Ending] = []
    unknown_endings: Count = 0  # descendants that ended where nobody could tell us how
    hidden_processes: Count = 0  # those whose libraries or threads we were not allowed to read
    exception: str = ""  # the built-in class of one that ended the block of `watch()`
    awaited_ready: bool = False  # --ready was given
    ready: Seconds | None = None  # when its line came. The CPU, wait and throttled times count from then
    has_load: bool = False
    load_status: int | None = None  # of the --load command, once it has ended; negative for a signal

    @property
    def measured_seconds(self) -> float:
        return max(self.seconds - (self.ready or 0.0), 1e-3)


class Record(msgspec.Struct, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    kind: Literal["environment", "command", "pid"] = "environment"
    unspin_version: str = ""
    created: str = ""  # ISO 8601, UTC
    machine: Machine = msgspec.field(default_factory=Machine)
    budget: CpuBudget = msgspec.field(default_factory=CpuBudget)
    variables: dict[str, str] = {}  # threading variables only
    environment: Environment | None = None
    run: Run | None = None
    processes: list[Process] = []  # the root first
    events: list[Event] = []
    samples: list[Sample] = []
    notes: list[str] = []  # what could not be seen, and why; may name the program

    def budget_of(self, process: Process) -> CpuBudget:
        return process.budget or self.budget

    def events_of(self, process: Process, kind: EventKind) -> list[Event]:
        """A PID outlives exec, so the time tells one program's events from the next one's."""
        return [
            event
            for event in self.events
            if event.pid == process.pid and event.kind == kind and process.started <= event.time <= process.ended
        ]
