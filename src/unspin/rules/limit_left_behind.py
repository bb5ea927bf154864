from collections.abc import Iterator

from unspin.record.model import CountRequest, Library, Process, Record
from unspin.rules._shared import measures
from unspin.rules._shared.rule import Finding, Rule
from unspin.words import counted

_NOTICEABLE_SECONDS = 0.2


def check(record: Record) -> Iterator[Finding]:
    return measures.as_one(
        _finding(process, library, library.left_behind)
        for process in record.processes
        for library in process.libraries
        if library.left_behind
    )


def _finding(process: Process, library: Library, left: CountRequest) -> Finding:
    title, stayed = measures.title(library.pool) if library.pool else library.name, max(process.ended - left.time, 0.0)
    through = f", through {left.package}" if left.package else ""
    return Finding(
        rule=RULE.name,
        severity="warning" if stayed >= _NOTICEABLE_SECONDS else "info",
        summary=f"{title} stays on {counted(left.count, 'thread')} of {left.former}, although the limit that lowered "
        "it has ended.",
        evidence=(
            f"In {measures.process_name(process)}, two blocks that limit {library.name} overlapped. The first put the "
            f"count back to {left.former}.",
            f"The second had begun under the first one's limit, and wrote that back {measures.moment(left)}{through}.",
            f"It stayed for the remaining {stayed:.1f} s.",
        ),
        fix="# Hold one threading.Lock() around each such block, and each library call that has one,\n"
        f"# or put the count back once they have all ended, in Python:\nthreadpoolctl.threadpool_limits({left.former})",
        pids=(process.pid,),
    )


RULE = Rule(
    name="limit-left-behind",
    title="A pool stays lowered after its limit has ended",
    what="Two blocks that limit one pool overlapped, and the later one wrote the earlier one's limit back for good. It "
    "is seen for any library whose count is read and set through ctypes, as threadpoolctl does. A limit that the "
    "program sets on purpose is not reported.",
    why="Such a block reads the count, sets its own, and at its end restores what it read. A BLAS has one count for "
    "the whole process, so a block that begins inside another thread's or task's reads that one's limit. scikit-learn "
    "opens such blocks itself, in k-means and neighbour queries.",
    fix="Keep the blocks from overlapping with one lock, or set the count again after them.",
    source="https://github.com/joblib/threadpoolctl/issues/205",
    check=check,
)
