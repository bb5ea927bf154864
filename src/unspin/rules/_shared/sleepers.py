"""Says where the threads of a hung process wait."""

from collections import Counter
from collections.abc import Iterator

from unspin.record.model import MAIN, PYTHON, PoolUse, Process, Sleeper
from unspin.rules._shared import measures
from unspin.words import counted

_SHOWN_LINES = 8
AWAITED = {"lock": "on a lock", "timer": "on a timer", "child": "for a child", "input": "for input"}


def sleepers_of(process: Process) -> list[Sleeper]:
    """An old record knows only the main thread."""
    main = Sleeper(tid=process.pid, pool=MAIN, awaits=process.awaits, library=process.blocked_under)
    return (process.sleepers or [main]) if process.stalled else []


def is_calling(sleeper: Sleeper, use: PoolUse) -> bool:
    """Whether a thread that is not this pool's own sleeps in its library, or in one that is built on it."""
    if not use.library or sleeper.started_in == use.library:
        return False
    # Nearly every library links to OpenMP and a BLAS, whose waits are in their own code.
    is_built_on = sleeper.awaits in ("lock", "timer") and not measures.is_runtime(use.pool)
    return sleeper.library == use.library or (is_built_on and use.library in sleeper.reaches)


def stuck_pools(process: Process) -> Iterator[tuple[PoolUse, Sleeper]]:
    """Those in which a caller waits while each of their threads waits too, with that caller."""
    sleepers = sleepers_of(process)
    for use in process.pools:
        workers = [sleeper for sleeper in sleepers if use.library and sleeper.started_in == use.library]
        callers = (sleeper for sleeper in sleepers if sleeper.awaits == "lock" and is_calling(sleeper, use))
        is_stuck = use.pool != PYTHON and workers and all(worker.awaits in ("lock", "timer") for worker in workers)
        if is_stuck and (caller := next(callers, None)):
            yield use, caller


def describe_threads(process: Process) -> Iterator[str]:
    """A line for each thread, or for several that are alike."""
    for use, _ in stuck_pools(process):
        yield f"Every thread of {measures.pool_name(use)} waits, and so does a thread that has called it."
    alike = Counter((_owner(sleeper), where(sleeper)) for sleeper in process.sleepers)
    for (owner, place), count in list(alike.items())[:_SHOWN_LINES]:
        who = f"{count} threads of {owner} wait" if count > 1 else f"A thread of {owner} waits"
        yield f"{who if owner else 'The main thread waits'} {place}."
    if rest := sum(list(alike.values())[_SHOWN_LINES:]):
        yield f"--verbose shows {counted(rest, 'more waiting thread')}."


def where(sleeper: Sleeper) -> str:
    words = [AWAITED.get(sleeper.awaits, ""), f"in {sleeper.library}" if sleeper.library else ""]
    line = f", at {measures.line_name(sleeper.origin)}" if sleeper.origin else ""
    return " ".join(filter(None, words)) + line + (f", through {sleeper.package}" if sleeper.package else "")


def _owner(sleeper: Sleeper) -> str:
    return "" if sleeper.pool == MAIN else measures.owner_title(PoolUse(pool=sleeper.pool, library=sleeper.started_in))
