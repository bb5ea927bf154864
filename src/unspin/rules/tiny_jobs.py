from collections.abc import Iterator

from unspin.record.model import PoolUse, Process, Record
from unspin.rules._shared import counts, measures
from unspin.rules._shared.rule import Finding, Rule
from unspin.words import share

_FEWEST_JOBS_PER_WORKER = 2000
_TINY_SECONDS = 10e-6
# Where waits are not timed, a worker's time includes falling asleep and waking.
_TINY_WITH_WAKING_SECONDS = 25e-6
_LEAST_CPU_SECONDS = 0.1
_LEAST_SHARE_OF_CPU = 0.15


def check(record: Record) -> Iterator[Finding]:
    return measures.as_one(
        _finding(record, process, use)
        for process, use in measures.pools_in_use(record)
        if not measures.is_openmp(use.pool)
        and use.jobs >= _FEWEST_JOBS_PER_WORKER * max(use.peak_threads, 1)
        and _work_seconds(use) < use.jobs * (_TINY_SECONDS if use.spin_seconds else _TINY_WITH_WAKING_SECONDS)
        and use.cpu_seconds >= max(_LEAST_CPU_SECONDS, _LEAST_SHARE_OF_CPU * process.cpu_seconds)
    )


def _work_seconds(use: PoolUse) -> float:
    return max(0.0, use.cpu_seconds - (use.spin_seconds or 0.0))


def _finding(record: Record, process: Process, use: PoolUse) -> Finding:
    return Finding(
        rule=RULE.name,
        severity="warning",
        summary=f"{measures.title(use.pool)} hands its workers about {use.jobs:,} jobs that are too tiny to be worth "
        "sharing.",
        evidence=(
            f"In {measures.process_name(process)}, a worker of {measures.pool_name(use)} worked for at most "
            f"{_work_seconds(use) / use.jobs * 1e6:.1f} µs between two waits, on average.",
            *(
                measures.spin_evidence(process, use)
                or [f"Its workers used {share(use.cpu_seconds, process.cpu_seconds)} of the process's CPU time."]
            ),
        ),
        fix=f"# Unless the program also has large operations:\n{counts.lower(record, process, use, 1)}\n"
        "# or batch the small operations into larger ones",
        cost_seconds=use.cpu_seconds + use.caller_spin_seconds,
        pids=(process.pid,),
    )


RULE = Rule(
    name="tiny-jobs",
    title="A pool gets too little work at a time",
    what="A pool other than OpenMP's hands its workers thousands of jobs that take only microseconds each.",
    why="Handing over such a job costs about as much as it saves. Some OpenBLAS routines use every thread however "
    "small the problem, so a loop of small solves runs slower than on one thread.",
    fix="Give that pool one thread, or batch the small operations into larger ones.",
    source="interface/lapack/trtrs.c in OpenBLAS, and https://github.com/OpenMathLib/OpenBLAS/issues/4387",
    check=check,
    explains=("crowded-openblas",),
)
