"""Turns this process into a worker: gives it its share and, with --pin, its cores."""

from __future__ import annotations

import os
import sys
import time

from . import POOLS, budget, controllers, libraries, variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    # threads, index, workers. With no workers it is not pinned.
    Ticket = tuple[int, int, int]

# What was last read for starting workers: each share by their number, and the sizes that they inherit.
_read_under: object = None
_shares: dict[int, int | None] = {}
_inherited_defaults: set[int] | None = None


def _present_defaults() -> set[int]:
    """The sizes that a loaded pool may have had from us. Empty where there is no pool to resize."""
    if not (controllers.native_controllers() or any(pool.module in sys.modules for pool in POOLS.values())):
        return set()
    given = variables.default("OMP_NUM_THREADS") or variables.exported().get("OMP_NUM_THREADS")
    return {count for count in (budget.count(), budget.number(given)) if count}


def _apply(count: int | None, defaults: set[int]) -> None:
    libraries.set_all_variables(count)
    if count and defaults - {count}:
        controllers.resize(count, defaults)


def _circumstances() -> object:
    """All that a share follows from, with the second standing for the cgroup and the limits."""
    mask = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    return int(time.monotonic()), mask, len(sys.modules), budget.own_count, budget.keeps_counts


def share_among(workers: int) -> int | None:
    """As the budget's. Reading the machine for each of many short-lived workers would cost as much as the fork."""
    global _read_under, _inherited_defaults
    if (circumstances := _circumstances()) != _read_under:
        _shares.clear()
        _read_under, _inherited_defaults = circumstances, None
    share = _shares[workers] = _shares.get(workers) or budget.share_among(workers)
    return share


def prepare() -> None:
    """In the parent: finds once the pools, and their sizes, that each forked worker would have to look for."""
    global _inherited_defaults
    if _inherited_defaults is None or not _shares:
        _inherited_defaults = _present_defaults()


def become_worker(ticket: Ticket) -> None:
    global _read_under, _inherited_defaults
    share, index, workers = ticket
    defaults = _inherited_defaults or _present_defaults()
    _read_under = _inherited_defaults = None
    pin = workers and budget.number(os.environ.get("UNSPIN_PIN")) and budget.c_function("unspin_pin")
    if pin:
        pin(index, workers)
    budget.own_count = None
    os.environ.update(budget.share_entry(share))
    os.environ.pop(budget.WORKERS, None)
    # The parent has just read the machine for the share.
    _apply(budget.count() if pin or "UNSPIN_THREADS" in os.environ else share, defaults)


def take_count(count: int | None) -> None:
    """Gives this process alone another count, or with None its budget again."""
    defaults = _present_defaults()
    budget.own_count = count
    _shares.clear()
    _apply(budget.count(), defaults)


def start_without_library() -> None:
    """Does what native/sizing does before main, for the launchers that exist beyond Linux."""
    if budget.c_function("unspin_budget"):
        return
    variable = "LOCAL_WORLD_SIZE" if "TORCHELASTIC_RUN_ID" in os.environ else "OMPI_COMM_WORLD_LOCAL_SIZE"
    ranks = budget.number(os.environ.get(variable))
    share = ranks and not budget.recorded_share() and budget.share_among(ranks)
    if share:
        become_worker((share, 0, 0))
    elif budget.recorded_share() or budget.WORKERS in os.environ:
        libraries.set_all_variables()
