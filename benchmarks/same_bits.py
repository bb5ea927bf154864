"""What `--threads 8` costs on two CPUs against `--threads 2`, and whether one CPU gives its bits."""

import argparse
import os
from collections.abc import Sequence

from benchmarks.blas_workloads import CROWDED
from benchmarks.crowding import Race, run_races
from benchmarks.paired import mean_ratio
from benchmarks.reporting import RESULTS, print_ratio_target, print_table, print_target, progress, save_samples
from benchmarks.residents import Resident, run_together
from benchmarks.variants import OURS, STOCK, program
from benchmarks.workloads import MAIN

GROUPS = {"main": list(MAIN), "OpenBLAS": [name for name, job in CROWDED.items() if job not in MAIN.values()]}
VARIANTS = {"stock": STOCK, "two": OURS.with_flags("--threads", "2"), "unspin": OURS.with_flags("--threads", "8")}


def main(arguments: list[str]) -> None:
    names = [name for group in GROUPS.values() for name in group]
    parser = argparse.ArgumentParser("python -m benchmarks same_bits", description=__doc__)
    parser.add_argument("--programs", nargs="+", choices=names, default=names)
    parser.add_argument("--generations", type=int, default=2, help="of fresh processes")
    options = parser.parse_args(arguments)
    cpus = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, cpus)

    def entrants(race: Race) -> Sequence[str]:
        if race.generations >= options.generations:
            return []
        return ["two", "unspin"] if race.generations else list(VARIANTS)

    races = [Race(name, "alone") for name in options.programs]
    bits = {}
    for race in races:
        progress(race.program)
        run_races([race], program("resident", race.program), VARIANTS, entrants)
        on_two = set(race.digests["unspin"])
        same = on_two == {_digest_on(cpus[0], race.program)}
        bits[race.program] = "the same" if same else "differ" if len(on_two) == 1 else "vary from run to run"
    save_samples(RESULTS / "same_bits.json", {race.program: race.wall for race in races})

    rows = (
        [race.program, *map(race.milliseconds, VARIANTS), race.ratio("unspin", "two"), bits[race.program]]
        for race in races
    )
    print_table(["program", "stock ms", "2 threads ms", "8 threads ms", "8 to 2", "bits on one CPU"], rows)
    for title, group in GROUPS.items():
        if ratios := [race.ratio("unspin", "two") for race in races if race.program in group]:
            print_ratio_target(f"8 threads over 2, geometric mean of {title}", mean_ratio(ratios), at_most=2)
    differing = [name for name, verdict in bits.items() if verdict == "differ"]
    print_target("one CPU gives the bits of two, where they repeat", not differing, ", ".join(differing) or "in all")


def _digest_on(cpu: int, name: str) -> str | None:
    with VARIANTS["unspin"].start(program("resident", name), prefix=["taskset", "-c", str(cpu)]) as process:
        return run_together([Resident(process)])[0].digest
