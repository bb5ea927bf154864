"""`tune` against an exhaustive grid over the same choices: how close it comes, and in what share of the time."""

import argparse
import contextlib
import math
import os
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from benchmarks.paired import Ratio, interleaved, mean_ratio, paired_ratio
from benchmarks.reporting import print_ratio_target, print_table, print_target, progress
from benchmarks.residents import Resident, run_together
from benchmarks.variants import ROOT, Variant, program
from benchmarks.workloads import MAIN, WORKLOADS
from unspin.catalog import VARIABLES
from unspin.experiments.trial.job import Job
from unspin.experiments.trial.runner import Progress, Runner
from unspin.experiments.trial.settings import Settings
from unspin.experiments.tune import tune
from unspin.experiments.tune.space import Space
from unspin.launch.preload import installed_runtimes
from unspin.plan.environment import user_environment

METRIC = r"seconds (\S+)"
_FINALISTS = 6
_FINAL_ROUNDS = 3
_TURNS = 8


class Choice(NamedTuple):
    settings: Settings
    runs: int
    seconds: float

    def __str__(self) -> str:
        return f"{self.settings.describe()} ({self.runs} runs, {self.seconds:.0f} s)"


class Comparison(NamedTuple):
    workload: str
    by_tune: Choice
    by_grid: Choice
    ratio: Ratio


def whole_grid(space: Space) -> list[Settings]:
    """Every combination that the search's dimensions can reach."""
    grid = [space.start]
    for dimension in space.dimensions():
        grid = list(dict.fromkeys([*grid, *(option for base in grid for option in dimension.options(base))]))
    return [Settings(), *grid]


def median_seconds(runner: Runner, candidates: Iterable[Settings], rounds: int) -> dict[Settings, float]:
    samples = defaultdict(list)
    for settings in interleaved(candidates, rounds):
        with runner.passing_run(settings) as outcome:
            samples[settings].append(statistics.fmean(outcome.metrics[0]) if any(outcome.metrics) else math.inf)
    return {settings: statistics.median(seconds) for settings, seconds in samples.items()}


def search_grid(runner: Runner, grid: list[Settings]) -> Settings:
    """Runs every point once, and the fastest few again, since the least of many single runs is mostly luck."""
    once = median_seconds(runner, grid, 1)
    finals = median_seconds(runner, sorted(once, key=once.__getitem__)[:_FINALISTS], _FINAL_ROUNDS)
    return min(finals, key=finals.__getitem__)


def time_afresh(name: str, picked: Settings, rival: Settings, runner: Runner, generations: int) -> Ratio:
    """Short turns in processes that stay alive, which tell apart a few percent where whole runs cannot."""
    if picked == rival:
        return Ratio(1, 1, 1)
    command = program("resident", name)
    means: dict[Settings, list[float]] = {picked: [], rival: []}
    for _ in range(generations):
        with contextlib.ExitStack() as stack:
            started = {
                settings: [stack.enter_context(_start(settings, command, runner)) for _ in range(runner.job.copies)]
                for settings in means
            }
            residents = {settings: list(map(Resident, group)) for settings, group in started.items()}
            walls = defaultdict(list)
            for settings in interleaved(residents, 1 + _TURNS):
                walls[settings].append(statistics.fmean(sample.wall for sample in run_together(residents[settings])))
        for settings, (_warm_up, *timed) in walls.items():
            means[settings].append(statistics.geometric_mean(timed))
    return paired_ratio(means[picked], means[rival])


def _start(settings: Settings, command: list[str], runner: Runner) -> contextlib.AbstractContextManager[Any]:
    launch = settings.launch(command, runner.environ)
    pinning = ["taskset", "-c", ",".join(map(str, launch.cpus))] if launch.cpus else []
    return Variant(launch.environ).start(command, pinning)


def compare(name: str, options: argparse.Namespace) -> Comparison:
    command = program("tuned", name)
    environ = {key: value for key, value in user_environment(os.environ).items() if key not in VARIABLES}
    environ["PYTHONPATH"] = os.pathsep.join(filter(None, (str(ROOT), environ.get("PYTHONPATH"))))
    progress(f"{name}: tune")
    report = tune(command, metric=METRIC, copies=options.copies, environ=environ)
    if report.ending == "interrupted" or report.best is None:
        raise SystemExit(f"tune did not finish on {name}")
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(Job(command, metrics=[METRIC], copies=options.copies), environ, folder, Progress())
        runtimes = installed_runtimes(command[0], environ)
        grid = whole_grid(Space(runner.budget, report.pools, runtimes, environ, copies=options.copies))
        progress(f"{name}: a grid of {len(grid)}")
        started = time.monotonic()
        grid_best = search_grid(runner, grid)
        by_grid = Choice(grid_best, runner.runs, time.monotonic() - started)
    by_tune = Choice(report.best.settings, report.runs, report.seconds)
    ratio = time_afresh(name, by_tune.settings, grid_best, runner, options.generations)
    progress(f"{name}: {by_tune} against {by_grid}: {ratio}")
    return Comparison(name, by_tune, by_grid, ratio)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks tune", description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(MAIN), help=f"any of {', '.join(WORKLOADS)}")
    parser.add_argument("--copies", type=int, default=1)
    parser.add_argument("--generations", type=int, default=8, help="fresh sets of processes that time the two choices")
    options = parser.parse_args(arguments)
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    results = [compare(name, options) for name in options.workloads]
    print_table(["workload", "tune's choice", "grid's choice", "time, tune's over grid's"], results)
    for result in results:
        _print_targets(result.workload, [result])
    if len(results) > 1:
        _print_targets("all together", results)


def _print_targets(name: str, results: list[Comparison]) -> None:
    ratio = mean_ratio(result.ratio for result in results)
    print_ratio_target(f"{name}: tune's choice over the grid's", ratio, at_most=1.05)
    share = sum(result.by_tune.seconds for result in results) / sum(result.by_grid.seconds for result in results)
    print_target(f"{name}: tune takes at most a third of the grid's time", share <= 1 / 3, f"{share:.2f}")
