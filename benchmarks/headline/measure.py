"""Races each program without unspin, on one thread and with unspin: alone, and as two copies."""

import statistics

from benchmarks.crowded import ARMS, RIVALS
from benchmarks.crowding import Race, run_races
from benchmarks.headline.figures import Case, Time
from benchmarks.variants import program

# Large products are here because unspin can do little for them, and boosting because one thread beats it in a pair.
PROGRAMS = {
    "cnn": "PyTorch: training a small network",
    "hgb": "scikit-learn: gradient boosting",
    "scipy": "NumPy and SciPy: taking turns",
    "large-product": "NumPy: large matrix products",
}
LOADS = {"alone": "Alone", "pair": "Two copies at once"}


def measure_program(workload: str, rounds: int, generations: int) -> list[Case]:
    races = [Race(PROGRAMS[workload], load) for load in LOADS]
    stock_digests = run_races(
        races,
        program("resident", workload),
        ARMS,
        entrants=lambda race: list(ARMS) if race.generations < generations else [],
        schedule=lambda _: lambda so_far: list(ARMS) if so_far.rounds() < rounds else [],
    )
    return [
        Case(
            race.program,
            LOADS[race.load],
            {name: Time(1000 * statistics.median(race.wall[name]), None in race.digests[name]) for name in ARMS},
            {rival: str(race.ratio("unspin", rival)) for rival in RIVALS},
            has_same_results=set(filter(None, race.digests["unspin"])) == stock_digests,
        )
        for race in races
    ]
