"""The pools whose threads a forked child left behind in its parent."""

from collections.abc import Iterator
from typing import NamedTuple

from unspin.catalog import POOLS, Safety
from unspin.record.model import PYTHON, UNSPIN, Event, PoolUse, Process, Record
from unspin.rules._shared import cures, measures
from unspin.rules._shared.languages import advice

UNKNOWN = Safety("unknown")


class LostPool(NamedTuple):
    owner: Process
    use: PoolUse
    started: Event | None

    @property
    def safety(self) -> Safety:
        return POOLS[self.use.pool].safety_of(self.use.library) if self.use.pool in POOLS else UNKNOWN

    @property
    def files(self) -> set[str]:
        return {self.use.library, *(each.name for each in self.owner.libraries if each.pool == self.use.pool)} - {""}

    def is_restarted_in(self, child: Process) -> bool:
        return any(
            (use.pool, use.library) == (self.use.pool, self.use.library) and use.peak_threads for use in child.pools
        )


def lost_pools(record: Record, child: Process) -> Iterator[LostPool]:
    """Of any library, with Python's own threads last."""
    forked_at = child.started
    for owner in measures.forebears(record, child):
        events = record.events_of(owner, "threads")
        for use in sorted(owner.pools, key=lambda use: use.pool == PYTHON):
            # A pool's name can stand for several libraries.
            starts = (each for each in events if each.name == use.pool and each.time >= (use.started or 0))
            started = next(starts, None)
            is_lost = use.pool in POOLS or (use.library and use.pool != UNSPIN and use.threads_at_fork != 0)
            if is_lost and use.peak_threads and (use.started or (started.time if started else 0)) <= forked_at:
                yield LostPool(owner, use, started)
        forked_at = owner.started


def fork_evidence(record: Record, child: Process, use: PoolUse) -> list[str]:
    evidence = []
    alike = [lost for lost in lost_pools(record, child) if lost.use.pool == use.pool]
    if lost := next((lost for lost in alike if lost.use is use), next(iter(alike), None)):
        when = measures.moment(lost.started) if lost.started else "before the fork"
        evidence.append(f"Process {lost.owner.pid} started the threads of {measures.pool_name(lost.use)} {when}.")
    when = f" {measures.moment(fork)}" if (fork := _fork_of(record, child)) else ""
    return [*evidence, f"It was forked from process {child.parent}{when}, with no exec."]


def _fork_of(record: Record, child: Process) -> Event | None:
    return next((event for event in record.events if event.kind == "fork" and event.number == child.pid), None)


def fork_fix(record: Record, child: Process, use: PoolUse, safety: Safety) -> tuple[str, bool]:
    """The fix, and whether `unspin run` is one."""
    is_cured = safety.run_cures_fork and cures.mends(record, child, use.pool)
    later = f"let {measures.owner_title(use)} start its threads only after the fork"
    fork = _fork_of(record, child)
    # A server forks whatever start method is set.
    if fork and fork.package == "gunicorn":
        return cures.steps(is_cured, f"{later}: drop gunicorn's --preload"), is_cured
    if fork and fork.package:
        return cures.steps(is_cured, later, f"# or have {fork.package} start its workers afresh, if it can"), is_cured
    return cures.steps(is_cured, advice("fresh-workers", child), f"# or {later}"), is_cured
