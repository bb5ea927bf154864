"""Counts of single pools, from the adapters. These are imported only when needed, to keep the launch fast."""

from collections.abc import Mapping
from typing import NamedTuple


class OwnCount(NamedTuple):
    name: str
    threads: int
    pools: tuple[str, ...]


def own_counts(environ: Mapping[str, str]) -> list[OwnCount]:
    """The variables in `environ` that size some pool, each with the pools that obey it."""
    if not any("THREADS" in name or name.endswith(("NPROC", "NUM_CPUS")) for name in environ):
        return []
    from unspin.catalog import POOLS

    titles: dict[tuple[str, int], list[str]] = {}
    for pool in POOLS.values():
        if pool.linux and (choice := pool.count_from(environ)):
            titles.setdefault(choice, []).append(pool.title)
    return [OwnCount(name, count, tuple(pools)) for (name, count), pools in titles.items()]


def sizing_variables(environ: Mapping[str, str]) -> list[str]:
    """The fewest variables that size every pool which `environ` leaves at its default."""
    from unspin.catalog import POOLS

    names = ["OMP_NUM_THREADS"]
    for pool in POOLS.values():
        known = [variable.name for variable in pool.count_variables]
        if known and pool.linux and not pool.count_from(environ) and set(known).isdisjoint(names):
            names.append(known[0])
    return names
