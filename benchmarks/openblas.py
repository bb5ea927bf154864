"""Programs on OpenBLAS, against stock and against one thread each: alone, as two copies and beside a busy process."""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.blas_workloads import APART, BLAS_WORKLOADS
from benchmarks.crowding import Race, run_races
from benchmarks.paired import interleaved, mean_ratio
from benchmarks.reporting import RESULTS, print_ratio_target, print_table, print_target, progress, save_samples
from benchmarks.variants import ONE_THREAD, OURS_SAME_COUNT, STOCK, program

LOADS = ("alone", "pair", "busy")
COMMANDS = {name: program("resident", name) for name in BLAS_WORKLOADS} | {
    "R": ["Rscript", "benchmarks/programs/regression.R"],
    "Octave": ["octave-cli", "--norc", "--no-history", "benchmarks/programs/filtering.m"],
}
VARIANTS = {"stock": STOCK, "one-thread": ONE_THREAD, "unspin": OURS_SAME_COUNT}
# The rival and the limit for each cell of a load.
TARGETS = {"alone": ("stock", 1.05), "pair": ("one-thread", 2.0)}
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
    parser.add_argument("--generations", type=int, default=3, help="of fresh processes, at least")
    parser.add_argument("--most-generations", type=int, default=10, help="for a cell whose interval includes its limit")
    parser.add_argument("--imports", type=int, default=100, help="rounds of importing NumPy")
    parser.add_argument("--output", type=Path, default=RESULTS / "openblas.json", help="where the raw samples go")
    options = parser.parse_args(arguments)

    def entrants(race: Race) -> Sequence[str]:
        if not race.generations:
            return list(VARIANTS)
        rival, limit = TARGETS.get(race.load, ("one-thread", 0.0))
        ratio = race.ratio("unspin", rival)
        is_in_doubt = ratio.low < limit < ratio.high and race.generations < options.most_generations
        return ["unspin", rival] if race.generations < options.generations or is_in_doubt else []

    races: list[Race] = []
    faults: list[str] = []
    for name in options.programs:
        own = [Race(name, load) for load in options.loads if load == "alone" or name not in APART]
        if not own or not shutil.which(COMMANDS[name][0]):
            progress(f"{name}: skipped, since it is not installed or has no such load")
            continue
        progress(name)
        stock_digests = run_races(own, COMMANDS[name], VARIANTS, entrants)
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
    with tempfile.NamedTemporaryFile("r") as file:
        with OURS_SAME_COUNT.with_flags("--stats", file.name).start(command) as process:
            process.communicate("[Infinity, 1]\n", timeout=120)
        stats = json.load(file)
    return stats["openblas_waits"] > 0 and all(copy["cured"] for copy in stats["openblas"])


def _report(races: Sequence[Race]) -> None:
    header = ["cell", *(f"{name} ms" for name in VARIANTS), "to stock", "to one thread", "rounds"]
    print_table(header, map(_row, races))
    for load in dict.fromkeys(race.load for race in races):
        own = [race for race in races if race.load == load]
        to_stock, to_one = (mean_ratio(race.ratio("unspin", name) for race in own) for name in ("stock", "one-thread"))
        print(f"- {load}, geometric means: {to_stock} to stock, {to_one} to one thread")
        if load == "pair":
            print_ratio_target("two copies over one thread each, geometric mean", to_one, at_most=1.3)
        if load in TARGETS:
            rival, limit = TARGETS[load]
            worst = max(own, key=lambda race, rival=rival: race.ratio("unspin", rival).value)
            print_ratio_target(f"worst cell to {rival}", worst.ratio("unspin", rival), limit, note=f" in {worst}")


def _row(race: Race) -> list[object]:
    ratios = (race.ratio("unspin", rival) for rival in ("stock", "one-thread"))
    return [race, *map(race.milliseconds, VARIANTS), *ratios, len(race.wall["unspin"])]


def _report_import_cost(rounds: int) -> None:
    samples: dict[str, list[list[float]]] = {"stock": [], "unspin": []}
    for name in interleaved(samples, rounds):
        samples[name].append(list(map(float, VARIANTS[name].output([sys.executable, "-c", _IMPORT_NUMPY]).split())))
    for index, (unit, limit) in enumerate((("ms", 10), ("MB", 2))):
        added = [ours[index] - stock[index] for stock, ours in zip(*samples.values(), strict=True)]
        low, middle, high = statistics.quantiles(added)
        evidence = f"{middle:.2f} (quartiles {low:.2f} to {high:.2f})"
        print_target(f"importing NumPy costs at most {limit} {unit} more", middle <= limit, evidence)
