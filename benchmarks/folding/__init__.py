"""Folding against one thread each when crowded, against stock and an earlier unspin alone, and in large teams."""

import argparse
import sys
import time
from pathlib import Path

from benchmarks.folding.cells import CELLS, GROUPS, LOADS, TEAMS, WORKLOADS, Cell, Setup, baseline_variant
from benchmarks.folding.measure import Effort, Result, measure_setup
from benchmarks.folding.report import print_report
from benchmarks.reporting import RESULTS, positive, progress, save_samples
from benchmarks.variants import conda_python, existing_command

_BUILDS = ("gnu", "conda")


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks folding", description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--loads", nargs="+", choices=LOADS, default=LOADS)
    parser.add_argument("--builds", nargs="+", choices=_BUILDS, default=_BUILDS, help="this environment's, or conda's")
    parser.add_argument("--teams", nargs="+", type=int, choices=TEAMS, default=TEAMS)
    parser.add_argument("--rounds", type=positive, default=12, help="shared out among the generations")
    parser.add_argument("--generations", type=positive, default=2, help="of fresh processes")
    parser.add_argument("--extra", type=int, default=1, help="generations for a cell whose interval includes its limit")
    parser.add_argument(
        "--baseline", type=existing_command, help="an earlier unspin's command; by default, this one without folding"
    )
    parser.add_argument("--conda", type=Path, default=RESULTS / "conda", help="conda's environment, made if missing")
    parser.add_argument("--output", type=Path, default=RESULTS / "folding.json", help="where the raw samples go")
    options = parser.parse_args(arguments)

    by_setup: dict[Setup, list[Cell]] = {}
    for cell in CELLS:
        if _is_wanted(cell, options):
            by_setup.setdefault(cell.setup, []).append(cell)
    effort = Effort(-(-options.rounds // options.generations), options.generations, options.extra)
    results: list[Result] = []
    start = time.monotonic()
    for setup, cells in by_setup.items():
        progress(f"{time.monotonic() - start:4.0f} s  {setup}")
        python = conda_python(options.conda) if setup.build == "conda" else sys.executable
        for result in measure_setup(cells, baseline_variant(options.baseline), python, effort):
            progress(f"        {result.cell}: {result.ratio()} of {result.best_rival()}")
            results.append(result)
        save_samples(options.output, [result.to_dict() for result in results])
    if results:
        print_report(results, options.baseline or "this unspin without folding")
    else:
        print("No cell was measured.")


def _is_wanted(cell: Cell, options: argparse.Namespace) -> bool:
    return (
        cell.group in options.groups
        and cell.setup.workload in options.workloads
        and cell.setup.build in options.builds
        and cell.load in options.loads
        and cell.team in (None, *options.teams)
    )
