"""Says whether a thread count that was asked for is the one that the pools had."""

from unspin.catalog import POOLS
from unspin.experiments.trial.inspection import Findings


def read_back(count: int, before: Findings, after: Findings) -> tuple[str, str | None]:
    """The pools' sizes in words, and why the run says nothing about `count` if it does not."""
    if not (before.pools or after.pools):
        return "no pool was seen", None
    if after.blind_because:
        return "", f"pool sizes cannot be seen: {after.blind_because}"
    # A pool of one thread starts none.
    sizes = dict.fromkeys(before.sizes, 1) | after.sizes
    missed = [name for name, size in sizes.items() if not _has_followed(name, count, before.sizes.get(name), size)]
    working = sizes.keys() - (set(before.idle_pools) & set(after.idle_pools or before.idle_pools))
    told = {name: f"{POOLS[name].title} {_verb(name)} {size}" for name, size in sizes.items()}
    if not sizes:
        return "", "no pool started a thread or ran a region"
    if working.intersection(missed) or len(missed) == len(sizes):
        followed = [text for name, text in told.items() if name not in missed]
        return "", "; ".join([f"{', '.join(told[name] for name in missed)}, not {count}", *followed])
    return ", ".join(text + " (idle)" * (name in missed) for name, text in told.items()), None


def _is_team(name: str) -> bool:
    return POOLS[name].kind in ("openmp", "blas")


def _verb(name: str) -> str:
    return "had" if _is_team(name) else "started"


def _has_followed(name: str, count: int, before: int | None, size: int) -> bool:
    """Other pools start helper threads too, so for them it is enough that the number moved."""
    return size == count or (not _is_team(name) and (size != before or size == count - 1))
