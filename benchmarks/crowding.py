"""Races variants of one program alone, as two copies and beside a busy process, in generations of fresh processes."""

import contextlib
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import psutil

from benchmarks.paired import Ratio, interleaved, paired_ratio
from benchmarks.reporting import progress
from benchmarks.residents import Resident, neighbour, run_together
from benchmarks.variants import STEADY_HEAP, Variant

_ROUNDS = 6  # in a generation
# A crowded round repeats the job for this long, so that the scheduler settles. Alone, each repeat is a round of its
# own: a virtual machine's cores draw near and apart within a second, and only short rounds are paired under that.
_ROUND_SECONDS = 0.12
_QUOTA_ROUND_SECONDS = 0.4  # several of its periods
_MOST_REPEATS = 5
# While a host takes a virtual CPU away, that is what is measured. The rounds are then run again, whatever they showed.
_MOST_STOLEN = 0.03
_ATTEMPTS = 4
# Stock is cut short at this many times its run alone, and the rest far later, so that they give a digest.
_PATIENCE = defaultdict(lambda: 50, stock=3)


class Pace(NamedTuple):
    yardstick: float  # the seconds of one job alone
    rounds: int = _ROUNDS
    patience: Mapping[str, float] = _PATIENCE


class Race:
    """One program under one load. A variant that stays out of a generation has only the first rounds."""

    def __init__(self, program: str, load: str) -> None:
        self.program, self.load = program, load
        self.generations = 0
        self.wall: dict[str, list[float]] = defaultdict(list)
        self.digests: dict[str, list[str | None]] = defaultdict(list)

    def __str__(self) -> str:
        return f"{self.program}, {self.load}"

    def ratio(self, name: str, other: str) -> Ratio:
        rounds = min(len(self.wall[name]), len(self.wall[other]))
        return paired_ratio(self.wall[name][:rounds], self.wall[other][:rounds])

    def milliseconds(self, name: str) -> str:
        """The median, with a * where runs were cut short and projected."""
        return f"{1000 * statistics.median(self.wall[name]):.0f}{'*' if None in self.digests[name] else ''}"


def run_races(
    races: Sequence[Race],
    command: Sequence[str],
    variants: Mapping[str, Variant],
    entrants: Callable[[Race], Sequence[str]],
) -> set[str | None]:
    """Adds generations until no race has entrants. Returns the digests of stock's runs alone."""
    digests: set[str | None] = set()
    yardstick = 0.0
    while open_races := [(race, names) for race in races if (names := entrants(race))]:
        copies = 2 if any(race.load == "pair" for race, _ in open_races) else 1
        with contextlib.ExitStack() as stack:
            processes = {
                name: [stack.enter_context(variant.with_variables(**STEADY_HEAP).start(command)) for _ in range(copies)]
                for name, variant in variants.items()
                if any(name in names for _, names in open_races)
            }
            residents = {name: [Resident(process) for process in group] for name, group in processes.items()}
            for resident in (resident for group in residents.values() for resident in group):
                run_together([resident], limit=0.3)
            if not yardstick:
                stock, ours = (run_together(residents[name][:1])[0] for name in ("stock", "unspin"))
                digests.add(stock.digest)
                yardstick = min(stock.wall, ours.wall)
            for race, names in open_races:
                add_generation(race, {name: residents[name] for name in names}, Pace(yardstick))
    return digests


def add_generation(race: Race, residents: Mapping[str, list[Resident]], pace: Pace) -> None:
    race.generations += 1
    for _ in range(_ATTEMPTS):
        start, stolen = time.monotonic(), psutil.cpu_times().steal
        rounds = list(_rounds(race, residents, pace))
        share = (psutil.cpu_times().steal - stolen) / (time.monotonic() - start)
        if share <= _MOST_STOLEN:
            break
        progress(f"  {race}: the host took {share:.0%} of a CPU")
    for name, wall, digests in rounds:
        race.wall[name].append(wall)
        race.digests[name] += digests


def _rounds(
    race: Race, residents: Mapping[str, list[Resident]], pace: Pace
) -> Iterator[tuple[str, float, list[str | None]]]:
    seconds = _QUOTA_ROUND_SECONDS if race.load == "quota" else _ROUND_SECONDS
    repeats = max(1, min(round(seconds / pace.yardstick), _MOST_REPEATS))
    rounds, repeats = (pace.rounds * repeats, 1) if race.load == "alone" else (pace.rounds, repeats)
    with neighbour(race.load):
        for turn, name in enumerate(interleaved(residents, rounds, seed=race.generations)):
            group = residents[name]
            running = group if race.load == "pair" else [group[turn // len(residents) % len(group)]]
            samples = run_together(running, max(pace.yardstick, 0.04) * repeats * pace.patience[name], repeats)
            yield name, max(sample.wall for sample in samples) / repeats, [sample.digest for sample in samples]
