"""Programs on OpenBLAS, against stock and against one thread each: alone, as two copies and beside a busy process."""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks import crowded
from benchmarks.blas_workloads import APART, BLAS_WORKLOADS
from benchmarks.crowding import Race, run_races
from benchmarks.neighbours import usable_places
from benchmarks.paired import interleaved, mean_ratio
from benchmarks.reporting import RESULTS, print_ratio_target, print_target, print_worst_target, progress, save_samples
from benchmarks.variants import OURS_SAME_COUNT, program

LOADS = ("alone", *crowded.LOADS)
COMMANDS = {name: program("resident", name) for name in BLAS_WORKLOADS} | {
    "R": ["Rscript", "benchmarks/programs/regression.R"],
    "Octave": ["octave-cli", "--norc", "--no-history", "benchmarks/programs/filtering.m"],
}
_ALONE_TO_STOCK = 1.05  # in each cell
_PAIRS_TO_BETTER = 1.15  # in the geometric mean
_IMPORT_NUMPY = """
import time
start = time.perf_counter()
import numpy
milliseconds = 1000 * (time.perf_counter() - start)
print(milliseconds, int(open("/proc/self/smaps_rollup").read().split("Rss:")[1].split()[0]) / 1024)
"""


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks openblas", description=__doc__)
    parser.add_argument("--programs", nargs="*", choices=COMMANDS, default=COMMANDS)
    parser.add_argument("--loads", nargs="+", choices=LOADS, default=LOADS)
    parser.add_argument("--generations", type=int, default=3, help="of fresh processes alone, at least")
    parser.add_argument("--most-generations", type=int, default=10, help="for a cell whose interval includes its limit")
    crowded.add_options(parser)
    parser.add_argument("--imports", type=int, default=100, help="rounds of importing NumPy")
    parser.add_argument("--output", type=Path, default=RESULTS / "openblas.json", help="where the raw samples go")
    options = parser.parse_args(arguments)
    places = usable_places(options.neighbours)

    def entrants(race: Race) -> Sequence[str]:
        if race.load in crowded.LOADS:
            return list(crowded.ARMS) if race.generations < options.crowded_generations else []
        if not race.generations:
            return list(crowded.ARMS)
        ratio = race.ratio("unspin", "stock")
        is_in_doubt = ratio.low < _ALONE_TO_STOCK < ratio.high and race.generations < options.most_generations
        return ["unspin", "stock"] if race.generations < options.generations or is_in_doubt else []

    races: list[Race] = []
    faults: list[str] = []
    for name in options.programs:
        own = [Race(name, "alone")] if "alone" in options.loads else []
        if name not in APART:
            own += [Race(name, load, place) for load in crowded.LOADS if load in options.loads for place in places]
        if not own or not shutil.which(COMMANDS[name][0]):
            progress(f"{name}: skipped, since it is not installed or has no such load")
            continue
        progress(name)
        stock_digests = run_races(
            own, COMMANDS[name], crowded.ARMS, entrants, crowded.schedules(options.crowded_rounds)
        )
        faults += [f"{race} differs" for race in own if set(race.digests["unspin"]) != stock_digests]
        faults += [] if _is_cured(COMMANDS[name]) else [f"{name} was not cured"]
        races += own
        save_samples(options.output, {str(race): race.wall for race in races})
    if races:
        _report(races)
        print_target("stock's bits, on our waits", not faults, "; ".join(faults) or f"in {len(races)} cells")
    if options.imports:
        _report_import_cost(options.imports)


def _is_cured(command: Sequence[str]) -> bool:
    """Checked in a run of its own, since counting the waits slows them."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stats.json")
        with OURS_SAME_COUNT.with_flags("--stats", str(path)).start(command) as process:
            process.communicate("[Infinity, 1]\n", timeout=120)
        stats = json.loads(path.read_text())
    return stats["openblas_waits"] > 0 and all(copy["cured"] for copy in stats["openblas"])


def _report(races: Sequence[Race]) -> None:
    crowded.print_cells(races)
    if alone := {race: race.ratio("unspin", "stock") for race in races if race.load == "alone"}:
        print(f"- alone, over stock, geometric mean: {mean_ratio(alone.values())}")
        print_worst_target("alone, worst cell over stock", alone, _ALONE_TO_STOCK)
    crowded.print_targets([race for race in races if race.load in crowded.LOADS])
    if pairs := [race for race in races if race.load == "pair"]:
        title = "two copies, over the better of stock and one thread, geometric mean"
        print_ratio_target(title, crowded.mean_to_better(pairs), _PAIRS_TO_BETTER)


def _report_import_cost(rounds: int) -> None:
    samples: dict[str, list[list[float]]] = {"stock": [], "unspin": []}
    for name in interleaved(samples, rounds):
        samples[name].append(list(map(float, crowded.ARMS[name].output([sys.executable, "-c", _IMPORT_NUMPY]).split())))
    for index, (unit, limit) in enumerate((("ms", 10), ("MB", 2))):
        added = [ours[index] - stock[index] for stock, ours in zip(*samples.values(), strict=True)]
        low, middle, high = statistics.quantiles(added)
        evidence = f"{middle:.2f} (quartiles {low:.2f} to {high:.2f})"
        print_target(f"importing NumPy costs at most {limit} {unit} more", middle <= limit, evidence)
