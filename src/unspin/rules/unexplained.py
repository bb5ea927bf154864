from collections.abc import Iterator

from unspin.record.model import Process, Record
from unspin.rules._shared import measures, sleepers
from unspin.rules._shared.forks import lost_pools
from unspin.rules._shared.rule import SEVERITIES, UNEXPLAINED, Finding, Rule, all_rules
from unspin.rules._shared.troubles import Trouble, troubles
from unspin.words import counted, listed

_SHOWN = 4


def check(record: Record) -> Iterator[Finding]:
    found = troubles(record)
    causes = {
        (pid, kind)
        for rule in all_rules()
        if found and rule.accounts_for
        for finding in rule.check(record)
        for pid in finding.pids
        for kind in rule.accounts_for
        if finding.severity != "info"
    }
    parents = {each.pid: each.parent for each in record.processes} | {each.pid: each.parent for each in found}
    # A parent that fails or waits for ever is taken to do so because of its child.
    above = {pid for trouble in found for pid in _ancestors(trouble.pid, parents)}
    above |= {pid for child, kind in causes if kind == "hang" for pid in _ancestors(child, parents)}
    first = [trouble for trouble in found if trouble.kind == "crash" or trouble.pid not in above]
    if left := [trouble for trouble in first if (trouble.pid, trouble.kind) not in causes]:
        left.sort(key=lambda trouble: SEVERITIES.index(trouble.severity))
        waiting = {pid for trouble in left for pid in _ancestors(trouble.pid, parents)}
        yield _finding(record, left, [each for each in found if each.pid in waiting and each not in first])


def _ancestors(pid: int, parents: dict[int, int]) -> list[int]:
    found: list[int] = []
    while (pid := parents.get(pid, 0)) and pid not in found:
        found.append(pid)
    return found


def _finding(record: Record, left: list[Trouble], consequences: list[Trouble]) -> Finding:
    # The program's own ending is what the user saw, so it leads.
    told = sorted([*left, *consequences], key=lambda trouble: bool(trouble.parent))
    also = [f"Also: {trouble.what}." for trouble in told[1:_SHOWN]]
    if len(told) > _SHOWN:
        also.append(f"{counted(len(told) - _SHOWN, 'more process', 'more processes')} ended badly or hung.")
    process = left[0].process
    # A server's main process only watches its workers.
    callers = [each for each in record.processes if each is not process and any(sleepers.stuck_pools(each))]
    for each in callers[:2] if left[0].kind != "crash" else ():
        also += [f"In {measures.process_name(each)}: {line}" for line in sleepers.describe_threads(each)]
    return Finding(
        rule=RULE.name,
        severity=min((trouble.severity for trouble in told), key=SEVERITIES.index),
        summary=f"Unexplained: {told[0].what.replace('its child,', 'a child,')}.",
        evidence=(*also, *_seen(record, process), *_not_seen(left[0])),
        fix="# Read the program's own messages. To learn whether threads matter, try it with one, and compare:\n"
        + " ".join([*_one_thread(record), "YOUR_COMMAND"]),
        pids=tuple(sorted(trouble.pid for trouble in told)),
    )


def _one_thread(record: Record) -> list[str]:
    names = (measures.count_variable(use.pool) for _, use in measures.pools_in_use(record))
    return [f"{name}=1" for name in dict.fromkeys(["OMP_NUM_THREADS", *filter(None, names)])]


def _seen(record: Record, process: Process | None) -> Iterator[str]:
    if process is None:
        return
    pools = [f"{measures.pool_name(use)} with {use.peak_threads}" for use in process.pools if measures.is_pool(use)]
    yield (
        f"Seen: {measures.process_name(process)} used {process.cpu_seconds:.2f} s of CPU in "
        f"{measures.lifetime(process):.2f} s, and had at most {counted(process.peak_threads, 'thread')}; "
        f"{'its pools were ' + listed(pools, 4) if pools else 'no known pool started one'}."
    )
    if process.raised and process.raised.library:
        yield f"Seen: {process.raised.library} raised {process.raised.signal}."
    yield from (f"Seen: {line[0].lower()}{line[1:]}" for line in sleepers.describe_threads(process))
    if lost := {measures.owner_title(pool.use) for pool in lost_pools(record, process)}:
        yield f"Seen: it is a fork, without the threads that its parent had in {listed(sorted(lost), 4)}."
    if process.blocked_under and not process.sleepers:
        yield f"Seen: its main thread slept in a call from {process.blocked_under}."
    for site in [site for site in process.sites if site.unfinished][:1]:
        yield f"Seen: a parallel region was entered and never left: {measures.site_name(site)}."
    if space := process.address_space:
        yield f"Seen: it ran under ulimit -v of {space.limit >> 20:,} MiB, and used at least {space.peak >> 20:,} MiB."
    if process.observed:
        yield "Not found: a refused thread, clashing runtimes, or a pool that a fork or a second caller broke."


def _not_seen(trouble: Trouble) -> Iterator[str]:
    unseen = ["the program's messages", "its own locks and data races", "its memory"]
    if trouble.process is None:
        unseen.insert(0, f"the threads of process {trouble.pid}, which was too short-lived or too minor to be listed")
    elif not trouble.process.observed:
        unseen.insert(0, f"regions, settings and failed threads, since process {trouble.pid} was watched from outside")
    if "SIGKILL" in trouble.what:
        unseen.append("who sent the signal, which may be the kernel when memory runs out")
    yield f"Not seen: {'; '.join(unseen)}."


RULE = Rule(
    name=UNEXPLAINED,
    title="A failure that no other rule explains",
    what="The program or one of its children crashed, failed or hung, and no finding accounts for that. It is only a "
    "warning if that may have been intended.",
    why="The doctor knows only some of the ways in which threads break a program. Finding none of them does not prove "
    "that threads are innocent.",
    fix="Start from the program's own messages. Then run it with one thread in each pool: if the trouble goes away, "
    "threads are involved.",
    source="wait(2), futex(2) and proc(5)",
    check=check,
)
