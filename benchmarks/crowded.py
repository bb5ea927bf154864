"""What all crowded cells share: their arms, their options, who runs in which round, and their targets."""

import argparse
from collections.abc import Callable, Sequence

from benchmarks.crowding import Race, Schedule
from benchmarks.neighbours import PLACES
from benchmarks.paired import Ratio, mean_ratio
from benchmarks.reporting import positive, print_ratio_target, print_table, print_worst_target
from benchmarks.variants import ONE_THREAD, OURS_SAME_COUNT, STOCK

LOADS = {"pair": "two copies", "busy": "beside busy processes"}
ARMS = {"stock": STOCK, "one thread": ONE_THREAD, "unspin": OURS_SAME_COUNT}
RIVALS = ("stock", "one thread")
TO_STOCK = 1.05  # in each cell
TO_BETTER = 1.10  # in the geometric mean
# Stock's collapses would take most of the time, so it leaves a generation once it is this far behind both other arms
# in each of so many rounds.
_FAR_BEHIND, _ROUNDS_BEHIND = 1.5, 2
# A cell that may or may not be behind stock goes on to so many times its rounds.
_OVERTIME = 3


def add_options(parser: argparse.ArgumentParser) -> None:
    where = ", ".join(f"{name}: in {title}" for name, title in PLACES.items())
    parser.add_argument("--neighbours", nargs="+", choices=PLACES, default=list(PLACES), help=where)
    parser.add_argument("--crowded-rounds", type=positive, default=4, help="of a crowded cell, in each generation")
    parser.add_argument("--crowded-generations", type=positive, default=1, help="of fresh processes")


def schedule(rounds: int) -> Schedule:
    def next_arms(so_far: Race) -> Sequence[str]:
        done = len(so_far.wall["unspin"])
        if _is_stock_far_behind(so_far):
            return ["one thread", "unspin"] if done < rounds else []
        if done < rounds:
            return list(ARMS)
        ratio = so_far.ratio("unspin", "stock")
        return ["stock", "unspin"] if done < _OVERTIME * rounds and ratio.low < TO_STOCK < ratio.high else []

    return next_arms


def schedules(rounds: int) -> Callable[[Race], Schedule | None]:
    """For `run_races`, which may have other cells too."""
    return lambda race: schedule(rounds) if race.load in LOADS else None


def _is_stock_far_behind(race: Race) -> bool:
    rounds = list(zip(*(race.wall[name] for name in ("stock", "one thread", "unspin")), strict=False))
    return len(rounds) >= _ROUNDS_BEHIND and all(stock > _FAR_BEHIND * max(others) for stock, *others in rounds)


def to_better(race: Race) -> Ratio:
    return max(race.ratio("unspin", rival) for rival in RIVALS)


def mean_to_better(races: Sequence[Race]) -> Ratio:
    return mean_ratio(map(to_better, races))


def print_cells(races: Sequence[Race]) -> None:
    header = ["cell", *(f"{name} ms" for name in ARMS), *(f"to {rival}" for rival in RIVALS), "rounds"]
    rows = (
        [race, *map(race.milliseconds, ARMS), *(race.ratio("unspin", rival) for rival in RIVALS), race.rounds("unspin")]
        for race in races
    )
    print_table(header, rows)


def print_targets(races: Sequence[Race]) -> None:
    if not races:
        return
    for load, title in LOADS.items():
        for place, where in PLACES.items():
            if chosen := [race for race in races if (race.load, race.place) == (load, place)]:
                to_stock = mean_ratio(race.ratio("unspin", "stock") for race in chosen)
                print(f"- {title}, in {where}: {to_stock.value:.2f} of stock, {mean_to_better(chosen)} of the better")
    to_stock_by_cell = {race: race.ratio("unspin", "stock") for race in races}
    print_worst_target("crowded, worst cell over stock", to_stock_by_cell, TO_STOCK)
    title = "crowded, over the better of stock and one thread, geometric mean"
    print_ratio_target(title, mean_to_better(races), TO_BETTER)
