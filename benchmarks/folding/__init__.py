"""Folding against stock and one thread when crowded, against stock and an earlier unspin alone, and in large teams."""

import argparse
import sys
import time
from pathlib import Path

from benchmarks import crowded
from benchmarks.folding.cells import BUILDS, CELLS, GROUPS, LOADS, TEAMS, WORKLOADS, Cell, Setup, baseline_variant
from benchmarks.folding.measure import Effort, Environment, Result, measure_setup
from benchmarks.folding.report import print_report
from benchmarks.neighbours import usable_places
from benchmarks.reporting import RESULTS, positive, progress, save_samples
from benchmarks.variants import conda_environment, conda_python, existing_command


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks folding", description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--loads", nargs="+", choices=LOADS, default=LOADS)
    builds = ", ".join(f"{name}: {title}" for name, title in BUILDS.items())
    parser.add_argument("--builds", nargs="+", choices=BUILDS, default=BUILDS, help=builds)
    parser.add_argument("--teams", nargs="+", type=int, choices=TEAMS, default=TEAMS)
    parser.add_argument("--rounds", type=positive, default=12, help="shared out among the generations")
    parser.add_argument("--generations", type=positive, default=2, help="of fresh processes")
    parser.add_argument("--extra", type=int, default=1, help="generations for a cell whose interval includes its limit")
    crowded.add_options(parser)
    parser.add_argument(
        "--baseline", type=existing_command, help="an earlier unspin's command; by default, this one without folding"
    )
    parser.add_argument("--conda", type=Path, default=RESULTS / "conda", help="conda's environment, made if missing")
    parser.add_argument("--llama", type=Path, default=RESULTS / "llama", help="that of llama.cpp, made if missing")
    parser.add_argument("--output", type=Path, default=RESULTS / "folding.json", help="where the raw samples go")
    options = parser.parse_args(arguments)
    options.neighbours = usable_places(options.neighbours) if "crowded" in options.groups else []

    by_setup: dict[Setup, list[Cell]] = {}
    for cell in CELLS:
        if _is_wanted(cell, options):
            by_setup.setdefault(cell.setup, []).append(cell)
    effort = Effort(-(-options.rounds // options.generations), options.generations, options.extra)
    efforts = dict.fromkeys(GROUPS, effort)
    efforts["crowded"] = Effort(options.crowded_rounds, options.crowded_generations, extra=0)
    results: list[Result] = []
    start = time.monotonic()
    for setup, cells in by_setup.items():
        progress(f"{time.monotonic() - start:4.0f} s  {setup}")
        environment = _environment(setup.build, options)
        for result in measure_setup(cells, baseline_variant(options.baseline), environment, efforts):
            progress(f"        {result.cell}: {result.ratio()} of {result.best_rival()}")
            results.append(result)
        save_samples(options.output, [result.to_dict() for result in results])
    if results:
        print_report(results, options.baseline or "this unspin without folding")
    else:
        print("No cell was measured.")


def _environment(build: str, options: argparse.Namespace) -> Environment:
    if build == "llama.cpp":
        return Environment(sys.executable, {"GGML_PREFIX": str(conda_environment(options.llama, "llama.cpp=*=cpu*"))})
    return Environment(conda_python(options.conda) if build == "conda" else sys.executable)


def _is_wanted(cell: Cell, options: argparse.Namespace) -> bool:
    return (
        cell.group in options.groups
        and cell.setup.workload in options.workloads
        and cell.setup.build in options.builds
        and cell.load in options.loads
        and cell.team in (None, *options.teams)
        and cell.place in (None, *options.neighbours)
    )
