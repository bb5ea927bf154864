"""`tune` against an exhaustive grid over the same choices: how close it comes, and in what share of the time."""

import argparse
import math
import os
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable

from benchmarks.paired import Ratio, interleaved, paired_ratio
from benchmarks.reporting import print_ratio_target, print_table, print_target, progress
from benchmarks.variants import ROOT, program
from benchmarks.workloads import WORKLOADS
from unspin.experiments.running.job import Job
from unspin.experiments.running.lab import Lab, Progress
from unspin.experiments.running.settings import Settings
from unspin.experiments.tune import tune
from unspin.experiments.tune.space import Space
from unspin.launch.preload import installed_runtimes
from unspin.plan.environment import user_environment
from unspin.pools import VARIABLES

METRIC = r"seconds (\S+)"


def whole_grid(space: Space) -> list[Settings]:
    """Every combination that the search's dimensions can reach."""
    grid = [space.start]
    for dimension in space.dimensions():
        grid = list(dict.fromkeys([*grid, *(option for base in grid for option in dimension.options(base))]))
    return [Settings(), *grid]


def measure(lab: Lab, candidates: Iterable[Settings], rounds: int) -> dict[Settings, list[float]]:
    samples = defaultdict(list)
    for settings in interleaved(candidates, rounds):
        with lab.passing_run(settings) as outcome:
            samples[settings].append(statistics.fmean(outcome.metrics) if outcome.metrics else math.inf)
    return samples


def compare(name: str, options: argparse.Namespace) -> tuple[list[object], Ratio, float]:
    command = program("tuned", name)
    environ = {key: value for key, value in user_environment(os.environ).items() if key not in VARIABLES}
    environ["PYTHONPATH"] = os.pathsep.join(filter(None, (str(ROOT), environ.get("PYTHONPATH"))))
    progress(f"{name}: tune")
    report = tune(command, metric=METRIC, copies=options.copies, environ=environ)
    if report.ending == "interrupted" or report.best is None:
        raise SystemExit(f"tune did not finish on {name}")
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(Job(command, metric=METRIC, copies=options.copies), environ, folder, Progress())
        runtimes = installed_runtimes(command[0], environ)
        grid = whole_grid(Space(lab.budget, report.pools, runtimes, environ, copies=options.copies))
        progress(f"{name}: a grid of {len(grid)}, {options.grid_rounds} times over")
        started = time.monotonic()
        samples = measure(lab, grid, options.grid_rounds)
        grid_seconds = time.monotonic() - started
        grid_best = min(samples, key=lambda settings: statistics.median(samples[settings]))
        # The least of many noisy figures flatters the grid, so both choices are timed afresh.
        picked = report.best.settings
        fresh = measure(lab, (picked, grid_best), options.rounds) if picked != grid_best else None
    ratio = paired_ratio(fresh[picked], fresh[grid_best]) if fresh else Ratio(1, 1, 1)
    row = [
        *(name, picked.describe(), grid_best.describe(), ratio),
        *(f"{report.runs} in {report.seconds:.0f} s", f"{len(grid) * options.grid_rounds} in {grid_seconds:.0f} s"),
    ]
    return row, ratio, report.seconds / grid_seconds


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks tune", description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["lgb"], help=f"any of {', '.join(WORKLOADS)}")
    parser.add_argument("--copies", type=int, default=1)
    parser.add_argument("--grid-rounds", type=int, default=2, help="runs of each point of the grid")
    parser.add_argument("--rounds", type=int, default=8, help="fresh pairs of runs of the two choices")
    options = parser.parse_args(arguments)
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    results = {name: compare(name, options) for name in options.workloads}
    header = ["workload", "tune's choice", "grid's choice", "time, tune's over grid's", "tune's runs", "grid's runs"]
    print_table(header, (row for row, _, _ in results.values()))
    for name, (_, ratio, share) in results.items():
        print_ratio_target(f"{name}: tune's choice over the grid's", ratio, at_most=1.05)
        print_target(f"{name}: tune takes at most a third of the grid's time", share <= 1 / 3, f"{share:.2f}")
