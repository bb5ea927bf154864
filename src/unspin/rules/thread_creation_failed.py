from collections.abc import Iterator

from unspin.catalog import POOLS
from unspin.record.model import Process, Record, ThreadFailure
from unspin.rules._shared import measures
from unspin.rules._shared.address_space import Shortage, fit
from unspin.rules._shared.rule import Finding, Rule
from unspin.words import counted

_MIB = 1 << 20


def check(record: Record) -> Iterator[Finding]:
    return measures.as_one(
        _finding(record, process, process.failure) for process in record.processes if process.failure
    )


def _limit_hit(failure: ThreadFailure) -> tuple[str, str]:
    """The limit, and how to lift it."""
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


def _finding(record: Record, process: Process, failure: ThreadFailure) -> Finding:
    limit, lift = _limit_hit(failure)
    who = measures.process_name(process)
    if process.observed:
        seen = f"pthread_create failed with {failure.error} {counted(failure.count, 'time')} in {who}"
    else:
        seen = f"The cgroup of {who} is full and has refused {counted(failure.count, 'task')}"
    holders = sorted((use for use in process.pools if use.library), key=lambda use: -use.peak_threads)[:3]
    steps = [lift]
    fitting = None
    if not failure.stack_fits and failure.address_space_limit:
        wanted = 0 if failure.pool in POOLS else failure.stack_size
        shortage = Shortage(failure.address_space_limit, failure.address_space_used, failure.stack_size, wanted)
        fitting = fit(record, process, shortage, failure.pool)
        steps = [fitting.fix]
    elif failure.pool in POOLS:
        fewer = max(1, min(record.budget_of(process).threads, failure.threads))
        steps += ["# or ask for fewer threads:", measures.limit_pool(failure.pool, fewer)]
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
        cured_by_run=bool(fitting and fitting.is_cured),
        pids=(process.pid,),
    )


RULE = Rule(
    name="thread-creation-failed",
    title="A thread could not be created",
    what="`pthread_create` failed. The finding names the limit that was really hit: the cgroup's `pids.max`, the "
    "user's `ulimit -u`, the address space, or a stack too large to map.",
    why="All of these give the same error, EAGAIN, so messages about it often blame the wrong one. libgomp then exits, "
    "and OpenBLAS raises SIGINT, which Python shows as a KeyboardInterrupt during `import numpy`. Pools sized to a "
    "large host reach a container's limit quickly.",
    fix="Lift the limit that the finding names, or ask for fewer threads.",
    source="pids.rst in Linux's cgroup documentation, team.c in libgomp, and driver/others/blas_server.c in OpenBLAS",
    check=check,
    accounts_for=("crash", "failure", "hang"),
    explains=("threads-exceed-cores", "threads-exceed-budget", "spin-waste", "pools-fight"),
)
