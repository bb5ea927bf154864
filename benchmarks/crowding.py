"""Races variants of one program alone, as two copies and beside a busy process, in generations of fresh processes."""

import contextlib
import os
import random
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import psutil

from benchmarks.neighbours import OUR_SESSION, PLACES, check_place, neighbour, start_in
from benchmarks.paired import Ratio, paired_ratio
from benchmarks.reporting import progress
from benchmarks.residents import Resident, run_together
from benchmarks.variants import STEADY_HEAP, Variant

_ROUNDS = 6  # in a generation
# A crowded round repeats the job for this long, so that the scheduler settles. Alone, each repeat is a round of its
# own: a virtual machine's cores draw near and apart within a second, and only short rounds are paired under that.
_ROUND_SECONDS = 0.12
_QUOTA_ROUND_SECONDS = 0.4  # several of its periods
_MOST_REPEATS = 5
# While a host takes a virtual CPU away, that is what is measured. The rounds are then run again, whatever they showed.
_MOST_STOLEN = 0.015  # of all CPUs
_ATTEMPTS = 4
# Stock is cut short at this many times its run alone, and the rest far later, so that they give a digest.
_PATIENCE = defaultdict(lambda: 50, stock=3)


# Given a generation's rounds so far, who runs in its next one. It ends when nobody does.
Schedule = Callable[["Race"], Sequence[str]]


class Pace(NamedTuple):
    yardstick: float  # the seconds of one job alone
    rounds: int = _ROUNDS  # for everybody, where there is no schedule
    patience: Mapping[str, float] = _PATIENCE
    schedule: Schedule | None = None


class Race:
    """One program under one load, whose second copy or busy processes are in one place."""

    def __init__(self, program: str, load: str, place: str | None = None) -> None:
        self.program, self.load, self.place = program, load, place or OUR_SESSION
        self._title = f"{program}, {load}" + (f", {PLACES[place]}" if place else "")
        self.generations = 0
        self.wall: dict[str, list[float]] = defaultdict(list)
        self.digests: dict[str, list[str | None]] = defaultdict(list)
        self._rounds: list[dict[str, float]] = []  # a variant may stay out of any

    def __str__(self) -> str:
        return self._title

    def add_round(self, walls: dict[str, float]) -> None:
        self._rounds.append(walls)
        for name, wall in walls.items():
            self.wall[name].append(wall)

    def extend(self, other: "Race") -> None:
        for walls in other._rounds:
            self.add_round(walls)
        for name, digests in other.digests.items():
            self.digests[name] += digests

    def rounds(self, name: str | None = None) -> int:
        return len(self.wall[name] if name else self._rounds)

    def ratio(self, name: str, other: str) -> Ratio:
        shared = [walls for walls in self._rounds if name in walls and other in walls]
        return paired_ratio([walls[name] for walls in shared], [walls[other] for walls in shared])

    def milliseconds(self, name: str) -> str:
        """The median, with a * where runs were cut short and projected."""
        return f"{1000 * statistics.median(self.wall[name]):.0f}{'*' if None in self.digests[name] else ''}"


class Copies:
    """The processes of one variant: a first in our session, and a second in each place where a pair has one."""

    def __init__(self, races: Iterable[Race], start: Callable[[str], "subprocess.Popen[str]"]) -> None:
        self._places = [OUR_SESSION, *dict.fromkeys(race.place for race in races if race.load == "pair")]
        self._processes = [start(place) for place in self._places]
        self._residents: list[Resident] = []

    def ready(self) -> list[Resident]:
        """Waits for their set-up, which all variants go through at once."""
        if not self._residents:
            self._residents = [Resident(process) for process in self._processes]
        return self._residents

    def check_places(self) -> None:
        for resident, place in zip(self.ready(), self._places, strict=True):
            check_place(resident.pid, place)

    def of(self, race: Race) -> list[Resident]:
        """A pair, or those that take turns at being the single copy."""
        first, *others = self.ready()
        place = race.place if race.load == "pair" else OUR_SESSION
        return [first, *(resident for resident, its in zip(others, self._places[1:], strict=True) if its == place)]


def run_races(
    races: Sequence[Race],
    command: Sequence[str],
    variants: Mapping[str, Variant],
    entrants: Callable[[Race], Sequence[str]],
    schedule: Callable[[Race], Schedule | None] = lambda _: None,
) -> set[str | None]:
    """Adds generations until no race has entrants. Returns the digests of stock's runs alone."""
    digests: set[str | None] = set()
    yardstick = 0.0
    while open_races := [(race, names) for race in races if (names := entrants(race))]:
        with contextlib.ExitStack() as stack:
            copies = {
                name: _start_copies(stack, its_races, variant.with_variables(**STEADY_HEAP), command)
                for name, variant in variants.items()
                if (its_races := [race for race, names in open_races if name in names])
            }
            for group in copies.values():
                group.check_places()
            for resident in (resident for group in copies.values() for resident in group.ready()):
                run_together([resident], limit=0.3)
            if not yardstick:
                stock, ours = (run_together(copies[name].ready()[:1])[0] for name in ("stock", "unspin"))
                digests.add(stock.digest)
                yardstick = min(stock.wall, ours.wall)
            for race, names in open_races:
                residents = {name: copies[name].of(race) for name in names}
                add_generation(race, residents, Pace(yardstick, schedule=schedule(race)))
    return digests


def _start_copies(
    stack: contextlib.ExitStack, races: Sequence[Race], variant: Variant, command: Sequence[str]
) -> Copies:
    return Copies(races, lambda place: stack.enter_context(start_in(place, variant, command)))


def add_generation(race: Race, residents: Mapping[str, list[Resident]], pace: Pace) -> None:
    race.generations += 1
    for _ in range(_ATTEMPTS):
        start, stolen = time.monotonic(), psutil.cpu_times().steal
        generation = _run_rounds(race, residents, pace)
        share = (psutil.cpu_times().steal - stolen) / (time.monotonic() - start) / (os.cpu_count() or 1)
        if share <= _MOST_STOLEN:
            break
        progress(f"  {race}: the host took {share:.0%} of the CPUs")
    race.extend(generation)


def _run_rounds(race: Race, residents: Mapping[str, list[Resident]], pace: Pace) -> Race:
    seconds = _QUOTA_ROUND_SECONDS if race.load == "quota" else _ROUND_SECONDS
    repeats = max(1, min(round(seconds / pace.yardstick), _MOST_REPEATS))
    rounds, repeats = (pace.rounds * repeats, 1) if race.load == "alone" else (pace.rounds, repeats)
    schedule = pace.schedule or (lambda so_far: list(residents) if so_far.rounds() < rounds else [])
    generation, shuffler = Race(race.program, race.load), random.Random(f"{race} {race.generations}")
    with neighbour(race.load, race.place):
        while names := schedule(generation):
            walls = {}
            for name in shuffler.sample(names, len(names)):
                group = residents[name]
                running = group if race.load == "pair" else [group[generation.rounds() % len(group)]]
                samples = run_together(running, max(pace.yardstick, 0.04) * repeats * pace.patience[name], repeats)
                walls[name] = max(sample.wall for sample in samples) / repeats
                generation.digests[name] += [sample.digest for sample in samples]
            generation.add_round(walls)
    return generation
