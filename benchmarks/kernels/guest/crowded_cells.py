"""Crowded cells that an emulator can afford, with the three neighbours. Only their ratios mean anything."""

import argparse
from pathlib import Path

from benchmarks import crowded
from benchmarks.crowding import Race, run_races
from benchmarks.kernels.workloads import C_WORKLOADS, NAMES
from benchmarks.neighbours import usable_places
from benchmarks.reporting import describe_machine, print_table, print_target
from benchmarks.variants import program


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of compiled programs")
    parser.add_argument("--workloads", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--loads", nargs="+", choices=crowded.LOADS, default=crowded.LOADS)
    crowded.add_options(parser)
    options = parser.parse_args()
    print(f"## {describe_machine()}, emulated\n")
    places = usable_places(options.neighbours)
    races: list[Race] = []
    differing: list[str] = []
    for name in options.workloads:
        own = [Race(name, load, place) for load in options.loads for place in places]
        stock_digests = run_races(
            own,
            [str(options.programs / "smoothing"), name] if name in C_WORKLOADS else program("resident", name),
            crowded.ARMS,
            lambda race: list(crowded.ARMS) if race.generations < options.crowded_generations else [],
            crowded.schedules(options.crowded_rounds),
        )
        differing += [str(race) for race in own if set(race.digests["unspin"]) != stock_digests]
        races += own
    rows = ([race, *(race.ratio("unspin", rival) for rival in crowded.RIVALS), race.rounds("unspin")] for race in races)
    print_table(["cell, emulated", *(f"to {rival}" for rival in crowded.RIVALS), "rounds"], rows)
    crowded.print_targets(races)
    print_target("stock's bits", not differing, "; ".join(differing) or f"in {len(races)} cells")
    print()
    raise SystemExit(bool(differing))


if __name__ == "__main__":
    main()
