from collections.abc import Iterator

from unspin.catalog import POOLS
from unspin.record.model import UNSPIN, Process, Record, ThreadFailure
from unspin.rules._shared import cures, measures
from unspin.rules._shared.address_space import Shortage, fit, is_asked_by_code
from unspin.rules._shared.rule import Finding, Rule
from unspin.rules._shared.troubles import troubles
from unspin.system.task_limits import threads_within
from unspin.words import counted

_MIB = 1 << 20


def check(record: Record) -> Iterator[Finding]:
    failed = {trouble.pid for trouble in troubles(record)}
    return measures.as_one(
        _finding(record, process, process.failure)
        for process in record.processes
        # unspin tries whether threads start, and goes on without them.
        if process.failure and (process.failure.pool != UNSPIN or process.pid in failed)
    )


def _limit_hit(failure: ThreadFailure) -> tuple[str, str]:
    """The limit, and how to lift it."""
    if failure.error == "EPERM":
        return (
            "a seccomp filter refuses it, as that of Docker before 20.10.10 does for the clone3 of glibc 2.34 or later",
            "# Upgrade the container runtime, or use an image with an older glibc, such as Debian 11's.",
        )
    stack = f"a stack of {failure.stack_size / _MIB:,.0f} MiB"
    if not failure.stack_fits and failure.address_space_limit:
        used, limit = failure.address_space_used / _MIB, failure.address_space_limit / _MIB
        return (
            f"the address space limit (ulimit -v) of {limit:,.0f} MiB, with {used:,.0f} MiB in use, has no "
            f"room for {stack}",
            "ulimit -v unlimited",
        )
    if not failure.stack_fits:
        return f"the system would not map {stack}", "unset OMP_STACKSIZE GOMP_STACKSIZE KMP_STACKSIZE; ulimit -s 8192"
    lift_pids = "# Raise pids.max: docker run --pids-limit, podPidsLimit in Kubernetes, or TasksMax in systemd."
    if failure.pids_max and (failure.pids_refusals or (failure.pids_refusals is None and not failure.process_limit)):
        return f"the cgroup's limit of {failure.pids_max:,} tasks (pids.max) is used up", lift_pids
    if failure.process_limit:
        return (
            f"the user's limit of {failure.process_limit:,} tasks (ulimit -u), which counts all their threads, is "
            "used up",
            'ulimit -u "$(ulimit -Hu)"',
        )
    return (
        "no limit that is visible from here explains it",
        "# Look for a limit outside this container, and at:\nsysctl kernel.threads-max kernel.pid_max vm.max_map_count",
    )


def _fewer_threads(record: Record, process: Process, failure: ThreadFailure) -> tuple[list[str], bool]:
    """The settings with which every pool would start, and whether `unspin run` makes them needless."""
    uses = [use for use in process.pools if measures.is_pool(use)]
    named = [failure.pool, *(use.pool for use in uses if use.peak_threads)]
    pools = [pool for pool in dict.fromkeys(named) if pool in POOLS]
    # Other pools start threads whatever their count, and under a filter not one can start.
    can_do_without = failure.pool in POOLS and measures.caller_joins_in(failure.pool)
    if not pools or (failure.error == "EPERM" and not can_do_without):
        return [], False
    # What the pools held has to do for those that the program had yet to load, too.
    threads = threads_within(1 + sum(use.peak_threads for use in uses))
    threads = min(threads, record.budget_of(process).threads)
    variables = measures.final_variables(record, process)
    settings = [f"export OMP_NUM_THREADS={threads}"]
    settings += [
        measures.limit_pool(pool, threads)
        for pool in pools
        if "OMP_NUM_THREADS" not in POOLS[pool].count_names or POOLS[pool].count_from(variables)
    ]
    is_cured = can_do_without and all(cures.sizes(record, process, pool) for pool in pools)
    return list(dict.fromkeys(settings)), is_cured and not is_asked_by_code(record, process)


def _finding(record: Record, process: Process, failure: ThreadFailure) -> Finding:
    limit, lift = _limit_hit(failure)
    who = measures.process_name(process)
    if process.observed:
        seen = f"pthread_create failed with {failure.error} {counted(failure.count, 'time')} in {who}"
    else:
        seen = f"The cgroup of {who} is full and has refused {counted(failure.count, 'task')}"
    holders = sorted((use for use in process.pools if use.library), key=lambda use: -use.peak_threads)[:3]
    steps = [lift]
    fitting, is_cured = None, False
    if not failure.stack_fits and failure.address_space_limit:
        wanted = 0 if failure.pool in POOLS else failure.stack_size
        shortage = Shortage(failure.address_space_limit, failure.address_space_used, failure.stack_size, wanted)
        fitting = fit(record, process, shortage, failure.pool)
        steps, is_cured = [fitting.fix], fitting.is_cured
    else:
        settings, is_cured = _fewer_threads(record, process, failure)
        is_cured &= failure.stack_fits
        if settings:
            steps = [cures.steps(is_cured, "ask for fewer threads in every pool:", *settings, lift)]
    owner = measures.title(failure.pool)
    summary = f"{owner[0].upper()}{owner[1:]} could not create a thread: {limit}."
    return Finding(
        rule=RULE.name,
        severity="error",
        summary=f"{summary} {fitting.sentence}" if fitting else summary,
        evidence=(
            f"{seen}, which had {counted(failure.threads, 'thread')}.",
            *(f"{measures.pool_name(use)} held {use.peak_threads:,}." for use in holders if use.peak_threads),
            *(fitting.evidence if fitting else ()),
        ),
        fix="\n".join(steps),
        cured_by_run=is_cured,
        pids=(process.pid,),
    )


RULE = Rule(
    name="thread-creation-failed",
    title="A thread could not be created",
    what="The system refused a new thread. The finding names the cause: a container's `pids.max`, `ulimit -u`, `ulimit "
    "-v`, too large a stack, or an old Docker's seccomp filter.",
    why="Pools that are sized for a large host soon reach a container's limits, and error messages often blame the "
    "wrong one. With OpenBLAS, the failure even looks like a KeyboardInterrupt during `import numpy`.",
    fix="Lift that limit, or ask for fewer threads. `unspin run` lowers default counts to fit.",
    source="pids.rst in Linux's cgroup documentation, team.c in libgomp, and driver/others/blas_server.c in OpenBLAS",
    check=check,
    accounts_for=("crash", "failure", "hang"),
    explains=("threads-exceed-cores", "threads-exceed-budget", "spin-waste", "pools-fight"),
)
