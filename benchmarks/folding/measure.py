"""Runs the cells of one setup, in generations of fresh processes, since some luck lasts as long as a process."""

import contextlib
import subprocess
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pytest

from benchmarks.counters import Counters
from benchmarks.crowding import Pace, Race, add_generation
from benchmarks.folding.cells import GROUPS, Cell, Entrant, Setup, entrants_of, with_team
from benchmarks.paired import Ratio
from benchmarks.reporting import progress
from benchmarks.residents import Resident, run_together
from benchmarks.variants import PASSIVE, STEADY_HEAP, STOCK, Variant, program
from tests.support.cgroups import cpu_quota

# Any run is cut short at this many times the fastest one alone.
_PATIENCE = 6
_WARM_UP_SECONDS = 0.5
# So many more runs of stock tell whether bits that differ are only its own lack of repeatability.
_RETRIES_OF_STOCK = 3


class Effort(NamedTuple):
    rounds: int  # in a generation
    generations: int
    extra: int  # generations, for a cell that is still in doubt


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


def measure_setup(cells: Sequence[Cell], baseline: Variant, python: str, effort: Effort) -> list[Result]:
    races = {cell.load: Race(str(cell.setup), cell.load) for cell in cells}
    results = [Result(cell, races[cell.load]) for cell in cells]
    generation = 0
    try:
        while open_results := [result for result in results if result.is_open(generation, effort)]:
            _run_generation(open_results, baseline, python, effort.rounds)
            generation += 1
        for team in {cell.team for cell in cells}:
            _add_stock_digests([result for result in results if result.cell.team == team], python)
    except pytest.skip.Exception as reason:
        progress(f"        skipped: {reason}")
        return []
    return results


def _run_generation(results: Sequence[Result], baseline: Variant, python: str, rounds: int) -> None:
    setup = results[0].cell.setup
    by_race: dict[Race, dict[str, Entrant]] = defaultdict(dict)
    for result in results:
        by_race[result.race] |= entrants_of(result.cell, baseline)
    entrants = {name: entrant for group in by_race.values() for name, entrant in group.items()}
    paired = {name for race, group in by_race.items() if race.load == "pair" for name in group}
    with contextlib.ExitStack() as stack:
        counters = {name: Counters(stack) for name in entrants}
        processes = {
            name: [
                _start(stack, setup, entrant._replace(variant=counters[name].attach(entrant.variant)), python)
                for _ in range(2 if name in paired else 1)
            ]
            for name, entrant in entrants.items()
        }
        residents = {name: [Resident(process) for process in group] for name, group in processes.items()}
        pace = Pace(_warm_up(residents), rounds, defaultdict(lambda: _PATIENCE))
        for race, group in by_race.items():
            before = {name: counters[name].read() for name in group}
            add_generation(race, {name: residents[name] for name in group}, pace)
            for result in (result for result in results if result.race is race):
                ours = result.cell.ours
                result.lifetime_counts = counters[ours].read()
                result.counts += result.lifetime_counts - before[ours]
                result.digests.update(filter(None, race.digests[ours]))
                if not result.digests and race.load != "pair":  # every run was cut short
                    result.digests.add(_digest(residents[ours][0]))


def _start(stack: contextlib.ExitStack, setup: Setup, entrant: Entrant, python: str) -> "subprocess.Popen[str]":
    prefix = stack.enter_context(cpu_quota(setup.quota)) if setup.quota else ()
    command = program("resident", setup.workload, *filter(None, [entrant.team]), python=python)
    return stack.enter_context(entrant.variant.with_variables(**STEADY_HEAP).start(command, prefix))


def _warm_up(residents: Mapping[str, list[Resident]]) -> float:
    """Returns the seconds of the fastest run."""
    everyone = [resident for group in residents.values() for resident in group]
    return min(run_together([resident], _WARM_UP_SECONDS)[0].wall for resident in everyone)


def _digest(resident: Resident) -> str:
    digest = run_together([resident])[0].digest
    assert digest
    return digest


def _add_stock_digests(results: Sequence[Result], python: str) -> None:
    """For cells of one team size. A large team's are from passive waits, with no quota: neither changes bits."""
    cell = results[0].cell
    timed = () if cell.team else (digest for one in results for digest in one.race.digests["stock"])
    known = set(filter(None, timed))
    ours = {digest for result in results for digest in result.digests}
    if not ours <= known:
        with contextlib.ExitStack() as stack:
            entrant = with_team(PASSIVE if cell.team else STOCK, cell)
            resident = Resident(_start(stack, cell.setup._replace(quota=None), entrant, python))
            for _ in range(1 + _RETRIES_OF_STOCK):
                known.add(_digest(resident))
                if ours <= known:
                    break
    for result in results:
        result.stock_digests = known
