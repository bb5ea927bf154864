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
    title="A temporary limit never ended",
    what="Two blocks that limit the same pool overlapped, and the pool stayed limited after both had ended.",
    why="A block such as `with threadpool_limits(1)` saves the thread count and restores it afterwards. If it begins "
    "during another thread's block, it saves and restores that block's limit. scikit-learn uses such blocks itself, in "
    "k-means and neighbour queries.",
    fix="Hold one lock around the blocks, or set the count again after them.",
    source="https://github.com/joblib/threadpoolctl/issues/205",
    check=check,
)
