"""The same programs on 1, 2, 4 ... and all of the CPUs: alone, as two copies, and beside busy processes."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from benchmarks import crowded
from benchmarks.blas_workloads import CROWDED
from benchmarks.crowding import Race, run_races
from benchmarks.neighbours import usable_places
from benchmarks.reporting import RESULTS, positive, print_table, print_worst_target, progress, save_samples
from benchmarks.variants import program
from benchmarks.workloads import WORKLOADS
from unspin.system.files import SystemFiles

_DEFAULT_WORKLOADS = ("copy", "cnn", "gemm", "hgb", "solve", "large-product")


def main(arguments: list[str]) -> None:
    mask = _cores_first(os.sched_getaffinity(0))
    doublings = sorted({*(2**power for power in range(len(mask).bit_length())), len(mask)})
    parser = argparse.ArgumentParser("python -m benchmarks scaling", description=__doc__)
    parser.add_argument("--cpus", nargs="+", type=positive, default=doublings, help="the sizes to measure")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS | CROWDED, default=_DEFAULT_WORKLOADS)
    parser.add_argument("--loads", nargs="*", choices=crowded.LOADS, default=crowded.LOADS, help="beyond alone")
    parser.add_argument("--generations", type=positive, default=1, help="of fresh processes alone")
    crowded.add_options(parser)
    parser.add_argument("--output", type=Path, default=RESULTS / "scaling.json", help="where the raw samples go")
    options = parser.parse_args(arguments)
    if max(options.cpus) > len(mask):
        parser.error(f"--cpus: this process has only {len(mask)}")
    places = usable_places(options.neighbours) if options.loads else []

    sizes: dict[tuple[str, int], list[Race]] = {}
    try:
        for name, cpus in ((name, cpus) for name in options.workloads for cpus in options.cpus):
            progress(title := f"{name} on {cpus}")
            os.sched_setaffinity(0, mask[:cpus])
            races = [Race(title, "alone"), *(Race(title, load, place) for load in options.loads for place in places)]
            _measure(races, name, options)
            sizes[name, cpus] = races
            save_samples(options.output, {str(race): race.wall for races in sizes.values() for race in races})
    finally:
        os.sched_setaffinity(0, mask)
    _report(sizes, options.loads if places else ())


def _cores_first(cpus: set[int]) -> list[int]:
    """A CPU of each core, and only then their SMT siblings."""

    def rank(cpu: int) -> int:
        siblings = SystemFiles().cpu_list(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") or ()
        return sum(sibling < cpu for sibling in siblings if sibling in cpus)

    return sorted(sorted(cpus), key=rank)


def _measure(races: Sequence[Race], workload: str, options: argparse.Namespace) -> None:
    def entrants(race: Race) -> Sequence[str]:
        wanted = options.generations if race.load == "alone" else options.crowded_generations
        return list(crowded.ARMS) if race.generations < wanted else []

    run_races(races, program("resident", workload), crowded.ARMS, entrants, crowded.schedules(options.crowded_rounds))


def _report(sizes: dict[tuple[str, int], list[Race]], loads: Sequence[str]) -> None:
    print("Milliseconds are medians, alone. A crowded figure is unspin's time over the better of stock and one thread,")
    print("as the geometric mean of the neighbours.\n")
    header = ["workload", "CPUs", *(f"{name} ms" for name in crowded.ARMS), "to stock", "to one thread"]
    rows = (
        [
            *size,
            *map(alone.milliseconds, crowded.ARMS),
            *(alone.ratio("unspin", rival) for rival in crowded.RIVALS),
            *(crowded.mean_to_better([race for race in others if race.load == load]) for load in loads),
        ]
        for size, (alone, *others) in sizes.items()
    )
    print_table([*header, *(crowded.LOADS[load] for load in loads)], rows)
    to_stock = {alone: alone.ratio("unspin", "stock") for alone, *_ in sizes.values()}
    print_worst_target("alone, worst cell over stock", to_stock, crowded.TO_STOCK)
    crowded.print_targets([race for _, *others in sizes.values() for race in others])
