"""Turns this process into a worker: gives it its share and, with --pin, its cores."""

from __future__ import annotations

import os
import sys
import time

from . import POOLS, budget, controllers, libraries, variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .budget import Counts

    # counts, index, workers. With no workers it is not pinned.
    Ticket = tuple[tuple[int, ...], int, int]

# What was last read for starting workers: their counts by their number, and the sizes that they inherit.
_read_under: object = None
_counts: dict[int, Counts | None] = {}
_inherited_defaults: set[Counts] | None = None


def _present_defaults() -> set[Counts]:
    """The sizes that a loaded pool may have had from us. Empty where there is no pool to resize."""
    if not (controllers.native_controllers() or any(pool.module in sys.modules for pool in POOLS.values())):
        return set()
    given = budget.number(variables.default("OMP_NUM_THREADS") or variables.exported().get("OMP_NUM_THREADS"))
    return set(filter(None, (budget.counts(), budget.Counts.exactly(given) if given else None)))


def apply(counts: Counts | None, defaults: set[Counts]) -> None:
    libraries.set_all_variables(counts)
    if counts and defaults - {counts}:
        controllers.resize(counts, defaults)


def _circumstances() -> object:
    """All that a share follows from, with the second standing for the cgroup and the limits."""
    mask = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    share = os.environ.get(budget.SHARE)
    return int(time.monotonic()), mask, share, len(sys.modules), budget.own_counts, budget.keeps_counts


def counts_among(workers: int) -> Counts | None:
    """As the budget's. Reading the machine for each of many short-lived workers would cost as much as the fork."""
    global _read_under, _inherited_defaults
    if (circumstances := _circumstances()) != _read_under:
        _counts.clear()
        _read_under, _inherited_defaults = circumstances, None
    counts = _counts[workers] = _counts.get(workers) or budget.counts(workers)
    return counts


def prepare() -> None:
    """In the parent: finds once the pools, and their sizes, that each forked worker would have to look for."""
    global _inherited_defaults
    if _inherited_defaults is None or not _counts:
        _inherited_defaults = _present_defaults()


def become_worker(ticket: Ticket) -> None:
    global _read_under, _inherited_defaults
    counts, index, workers = budget.Counts(ticket[0]), *ticket[1:]
    defaults = _inherited_defaults or _present_defaults()
    has_parents_counts = _inherited_defaults == {counts} and not budget.own_counts
    _read_under = _inherited_defaults = None
    pin = workers and budget.number(os.environ.get("UNSPIN_PIN")) and budget.c_function("unspin_pin")
    if pin:
        pin(index, workers)
    budget.own_counts = budget.lasting_count = None
    os.environ.update(budget.share_entries(counts))
    os.environ.pop(budget.WORKERS, None)
    if pin or "UNSPIN_THREADS" in os.environ:
        apply(budget.counts(), defaults)
    elif not has_parents_counts:
        apply(counts, defaults)  # for which the parent has just read the machine


def take_counts(counts: Counts | None) -> None:
    """Gives this process alone other counts, or with None its own again."""
    defaults = _present_defaults()
    budget.own_counts = counts
    _counts.clear()
    apply(budget.counts(), defaults)


def start_without_library() -> None:
    """Does what native/sizing does before main, for the launchers that exist beyond Linux."""
    if budget.c_function("unspin_take_counts"):
        return
    variable = "LOCAL_WORLD_SIZE" if "TORCHELASTIC_RUN_ID" in os.environ else "OMPI_COMM_WORLD_LOCAL_SIZE"
    ranks = budget.number(os.environ.get(variable))
    if ranks and not budget.recorded_share() and (counts := budget.counts(ranks)):
        become_worker((counts, 0, 0))
    elif budget.recorded_share() or budget.WORKERS in os.environ:
        libraries.set_all_variables()
