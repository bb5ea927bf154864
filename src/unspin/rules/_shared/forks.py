"""The pools whose threads a forked child left behind in its parent."""

from collections.abc import Iterator
from typing import NamedTuple

from unspin.catalog import POOLS, Safety
from unspin.record.model import Event, PoolUse, Process, Record
from unspin.rules._shared import cures, measures
from unspin.rules._shared.languages import advice


class LostPool(NamedTuple):
    owner: Process
    use: PoolUse
    started: Event | None

    @property
    def safety(self) -> Safety:
        return POOLS[self.use.pool].safety_of(self.use.library)

    @property
    def files(self) -> set[str]:
        return {self.use.library, *(each.name for each in self.owner.libraries if each.pool == self.use.pool)} - {""}


def lost_pools(record: Record, child: Process) -> Iterator[LostPool]:
    forked_at = child.started
    for owner in measures.forebears(record, child):
        starts = {event.name: event for event in reversed(record.events_of(owner, "threads"))}
        for use in owner.pools:
            started = starts.get(use.pool)
            if use.pool in POOLS and use.peak_threads and not (started and started.time > forked_at):
                yield LostPool(owner, use, started)
        forked_at = owner.started


def fork_evidence(record: Record, child: Process, pool: str) -> list[str]:
    evidence = []
    if lost := next((lost for lost in lost_pools(record, child) if lost.use.pool == pool), None):
        when = measures.moment(lost.started) if lost.started else "before the fork"
        evidence.append(f"Process {lost.owner.pid} started the threads of {measures.pool_name(lost.use)} {when}.")
    forks = (event for event in record.events if event.kind == "fork" and event.number == child.pid)
    when = f" {measures.moment(fork)}" if (fork := next(forks, None)) else ""
    return [*evidence, f"It was forked from process {child.parent}{when}, with no exec."]


def fork_fix(record: Record, child: Process, pool: str, safety: Safety) -> tuple[str, bool]:
    """The fix, and whether `unspin run` is one."""
    is_cured = safety.run_cures_fork and cures.mends(record, child, pool)
    return cures.steps(is_cured, advice("fresh-workers", child)), is_cured
