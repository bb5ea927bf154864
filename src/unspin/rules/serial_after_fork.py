from collections.abc import Iterator

from unspin.record.model import Process, Record
from unspin.rules._shared import measures
from unspin.rules._shared.forks import LostPool, fork_evidence, fork_fix, lost_pools
from unspin.rules._shared.rule import Finding, Rule

_LEAST_SECONDS = 0.2


def check(record: Record) -> Iterator[Finding]:
    return measures.as_one(
        _finding(record, child, lost)
        for child in record.processes
        if child.alone_seconds >= _LEAST_SECONDS
        for lost in lost_pools(record, child)
        if lost.safety.after_fork == "serial"
        and any(
            library.alone_seconds >= child.alone_seconds / 4 and library.name in lost.files
            for library in child.libraries
        )
        and not any(use.pool == lost.use.pool and use.peak_threads for use in child.pools)
    )


def _leaves_cpus_idle(record: Record, child: Process) -> bool:
    """Where there is a worker for every CPU, one thread each is just right. Other load slows all of them alike."""
    used = sorted(sum(sample.cpus.values()) for sample in record.samples if child.started < sample.time <= child.ended)
    own = child.cpu_seconds / measures.lifetime(child)
    return not used or used[len(used) // 2] <= own * (record.budget_of(child).threads - 0.4)


def _finding(record: Record, child: Process, lost: LostPool) -> Finding:
    pool = lost.use.pool
    fix, is_cured = fork_fix(record, child, pool, lost.safety)
    return Finding(
        rule=RULE.name,
        severity="warning" if _leaves_cpus_idle(record, child) else "info",
        summary=f"A forked child runs {measures.title(pool)} serially, since that pool's threads exist only in its "
        "parent.",
        evidence=(
            f"{measures.process_name(child, 'Process')} ran code of {lost.use.library or measures.title(pool)}, and "
            f"computed for {child.alone_seconds:.1f} s on one thread of the {record.budget_of(child).threads} that it "
            "could run.",
            *fork_evidence(record, child, pool),
        ),
        fix=fix,
        cured_by_run=is_cured,
        pids=(child.pid,),
    )


RULE = Rule(
    name="serial-after-fork",
    title="A forked child does a pool's work on one thread",
    what="A process started a pool and then forked. The child comes back to that library's code again and again, with "
    "one busy thread and none of the pool's. It is a warning where that leaves CPUs idle. How much of the child's time "
    "goes to that library is not measured, nor whether it asked for one thread itself.",
    why="OpenCV, ONNX Runtime and TBB let the caller take whatever work no worker has. After a fork the workers are "
    "gone, so the results are right, the library still reports its full count, and nothing runs in parallel. "
    "tokenizers turns its own parallelism off.",
    fix="Start workers afresh, or fork before the first parallel operation. `unspin run` rebuilds some pools in the "
    "child, and the finding says whether this is one.",
    source="modules/core/src/parallel_impl.cpp in OpenCV, and https://github.com/opencv/opencv/issues/5150",
    check=check,
)
