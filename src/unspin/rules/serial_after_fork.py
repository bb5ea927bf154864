from collections.abc import Iterator

from unspin.record.model import Process, Record
from unspin.rules._shared import measures
from unspin.rules._shared.forks import LostPool, fork_evidence, fork_fix, lost_pools
from unspin.rules._shared.rule import Finding, Rule

_LEAST_SECONDS = 0.2
_LEAST_WORKER_SECONDS = 0.02


def check(record: Record) -> Iterator[Finding]:
    return measures.as_one(
        _finding(record, child, lost)
        for child in record.processes
        if child.alone_seconds >= _LEAST_SECONDS
        for lost in lost_pools(record, child)
        if _may_be_serial(lost)
        and any(
            library.alone_seconds >= child.alone_seconds / 4 and library.name in lost.files
            for library in child.libraries
        )
        and not lost.is_restarted_in(child)
    )


def _may_be_serial(lost: LostPool) -> bool:
    """An unknown library's lone thread may only keep house, unless it was seen to compute."""
    use = lost.use
    has_workers = use.peak_threads > 1 or use.cpu_seconds + use.early_cpu_seconds >= _LEAST_WORKER_SECONDS
    is_unknown = lost.safety.after_fork == "unknown" and use.threads_at_fork != 0
    return lost.safety.after_fork == "serial" or (is_unknown and has_workers)


def _leaves_cpus_idle(record: Record, child: Process) -> bool:
    """Where there is a worker for every CPU, one thread each is just right. Other load slows all of them alike."""
    used = sorted(sum(sample.cpus.values()) for sample in record.samples if child.started < sample.time <= child.ended)
    own = child.cpu_seconds / measures.lifetime(child)
    return not used or used[len(used) // 2] <= own * (record.budget_of(child).threads - 0.4)


def _finding(record: Record, child: Process, lost: LostPool) -> Finding:
    title = measures.owner_title(lost.use)
    fix, is_cured = fork_fix(record, child, lost.use, lost.safety)
    return Finding(
        rule=RULE.name,
        severity="warning" if _leaves_cpus_idle(record, child) else "info",
        summary=f"A forked child runs {title} serially, since that pool's threads exist only in its parent.",
        evidence=(
            f"{measures.process_name(child, 'Process')} ran code of {lost.use.library or title}, and "
            f"computed for {child.alone_seconds:.1f} s on one thread of the {record.budget_of(child).threads} that it "
            "could run.",
            *fork_evidence(record, child, lost.use),
        ),
        fix=fix,
        cured_by_run=is_cured,
        pids=(child.pid,),
    )


RULE = Rule(
    name="serial-after-fork",
    title="A forked child runs a library on one thread",
    what="A library had threads when its process forked, and the child keeps using it without them. It is a warning if "
    "that leaves CPUs idle. The doctor cannot tell how much time this costs, or whether the child asked for one "
    "thread.",
    why="A forked child gets none of its parent's threads. OpenCV, ONNX Runtime and TBB then do all the work in the "
    "calling thread, while still reporting their full thread count.",
    fix="Start workers with `spawn`, or fork before the first parallel operation. `unspin run` rebuilds some pools in "
    "the child; the finding says whether yours is one.",
    source="modules/core/src/parallel_impl.cpp in OpenCV, and https://github.com/opencv/opencv/issues/5150",
    check=check,
)
