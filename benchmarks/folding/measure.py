"""Runs the cells of one setup, in generations of fresh processes, since some luck lasts as long as a process."""

import contextlib
import functools
import subprocess
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pytest

from benchmarks import crowded
from benchmarks.counters import Counters
from benchmarks.crowding import Copies, Pace, Race, add_generation
from benchmarks.folding.cells import GROUPS, Cell, Entrant, Setup, entrants_of, with_team
from benchmarks.neighbours import OUR_SESSION, start_in
from benchmarks.paired import Ratio
from benchmarks.reporting import progress
from benchmarks.residents import Resident, run_together
from benchmarks.variants import PASSIVE, STEADY_HEAP, STOCK, Variant, program
from tests.support.cgroups import cpu_quota

# Any run is cut short at this many times the fastest one alone.
_PATIENCE = defaultdict(lambda: 6)
_CROWDED_PATIENCE = defaultdict(lambda: 6, stock=3)
_WARM_UP_SECONDS = 0.5
# So many more runs of stock tell whether bits that differ are only its own lack of repeatability.
_RETRIES_OF_STOCK = 3


class Effort(NamedTuple):
    rounds: int  # in a generation
    generations: int
    extra: int  # generations, for a cell that is still in doubt


class Environment(NamedTuple):
    python: str
    variables: Mapping[str, str] = {}


class Result:
    def __init__(self, cell: Cell, race: Race) -> None:
        self.cell, self.race = cell, race
        self.counts: Counter[str] = Counter()  # of the timed runs
        self.lifetime_counts: Counter[str] = Counter()  # of the last generation's processes, from their start
        self.digests: set[str] = set()
        self.stock_digests: set[str] = set()

    def best_rival(self) -> str:
        return max(self.cell.rivals, key=lambda rival: self.ratio(rival).value)

    def ratio(self, rival: str | None = None) -> Ratio:
        return self.race.ratio(self.cell.ours, rival or self.best_rival())

    def is_open(self, generation: int, effort: Effort) -> bool:
        if generation < effort.generations:
            return True
        limit = GROUPS[self.cell.group].limit
        if limit is None or generation >= effort.generations + effort.extra:
            return False
        return any(ratio.low < limit < ratio.high for ratio in map(self.ratio, self.cell.rivals))

    def to_dict(self) -> dict[str, object]:
        return {
            "cell": str(self.cell),
            "wall": {name: self.race.wall[name] for name in (self.cell.ours, *self.cell.rivals)},
            "counts": self.counts,
            "digests": sorted(self.digests),
            "stock_digests": sorted(self.stock_digests),
        }


def measure_setup(
    cells: Sequence[Cell], baseline: Variant, environment: Environment, efforts: Mapping[str, Effort]
) -> list[Result]:
    races = {(cell.load, cell.place): Race(str(cell.setup), cell.load, cell.place) for cell in cells}
    results = [Result(cell, races[cell.load, cell.place]) for cell in cells]
    generation = 0
    try:
        while open_results := [one for one in results if one.is_open(generation, efforts[one.cell.group])]:
            _run_generation(open_results, baseline, environment, efforts)
            generation += 1
        for team in {cell.team for cell in cells}:
            _add_stock_digests([result for result in results if result.cell.team == team], environment)
    except pytest.skip.Exception as reason:
        progress(f"        skipped: {reason}")
        return []
    return results


def _run_generation(
    results: Sequence[Result], baseline: Variant, environment: Environment, efforts: Mapping[str, Effort]
) -> None:
    setup = results[0].cell.setup
    by_race: dict[Race, dict[str, Entrant]] = defaultdict(dict)
    for result in results:
        by_race[result.race] |= entrants_of(result.cell, baseline)
    entrants = {name: entrant for group in by_race.values() for name, entrant in group.items()}
    with contextlib.ExitStack() as stack:
        counters = {name: Counters(stack) for name in entrants}

        def start(name: str, place: str) -> "subprocess.Popen[str]":
            counted = entrants[name]._replace(variant=counters[name].attach(entrants[name].variant))
            return _start(stack, setup, counted, environment, place)

        copies = {
            name: Copies([race for race, group in by_race.items() if name in group], functools.partial(start, name))
            for name in entrants
        }
        for one in copies.values() if not setup.quota else ():
            one.check_places()
        yardstick = _warm_up([resident for one in copies.values() for resident in one.ready()])
        for race, group in by_race.items():
            its_results = [result for result in results if result.race is race]
            before = {name: counters[name].read() for name in group}
            residents = {name: copies[name].of(race) for name in group}
            add_generation(race, residents, _pace(its_results[0].cell, yardstick, efforts))
            for result in its_results:
                ours = result.cell.ours
                result.lifetime_counts = counters[ours].read()
                result.counts += result.lifetime_counts - before[ours]
                result.digests.update(filter(None, race.digests[ours]))
                if not result.digests and race.load != "pair":  # every run was cut short
                    result.digests.add(_digest(residents[ours][0]))


def _pace(cell: Cell, yardstick: float, efforts: Mapping[str, Effort]) -> Pace:
    rounds = efforts[cell.group].rounds
    if cell.group == "crowded":
        return Pace(yardstick, rounds, _CROWDED_PATIENCE, crowded.schedule(rounds))
    return Pace(yardstick, rounds, _PATIENCE)


def _start(
    stack: contextlib.ExitStack, setup: Setup, entrant: Entrant, environment: Environment, place: str = OUR_SESSION
) -> "subprocess.Popen[str]":
    prefix = stack.enter_context(cpu_quota(setup.quota)) if setup.quota else ()
    command = program("resident", setup.workload, *filter(None, [entrant.team]), python=environment.python)
    variant = entrant.variant.with_variables(**STEADY_HEAP, **environment.variables)
    return stack.enter_context(start_in(place, variant, command, prefix))


def _warm_up(residents: Sequence[Resident]) -> float:
    """Returns the seconds of the fastest run."""
    return min(run_together([resident], _WARM_UP_SECONDS)[0].wall for resident in residents)


def _digest(resident: Resident) -> str:
    digest = run_together([resident])[0].digest
    assert digest
    return digest


def _add_stock_digests(results: Sequence[Result], environment: Environment) -> None:
    """For cells of one team size. A large team's are from passive waits, with no quota: neither changes bits."""
    cell = results[0].cell
    timed = () if cell.team else (digest for one in results for digest in one.race.digests["stock"])
    known = set(filter(None, timed))
    ours = {digest for result in results for digest in result.digests}
    if not ours <= known:
        with contextlib.ExitStack() as stack:
            entrant = with_team(PASSIVE if cell.team else STOCK, cell)
            resident = Resident(_start(stack, cell.setup._replace(quota=None), entrant, environment))
            for _ in range(1 + _RETRIES_OF_STOCK):
                known.add(_digest(resident))
                if ours <= known:
                    break
    for result in results:
        result.stock_digests = known
