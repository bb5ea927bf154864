"""Real workloads on our runtime and on its rivals: alone, as a pair of copies, and beside other load."""

import argparse
import json
import sys
import time
from pathlib import Path

from benchmarks.reporting import RESULTS, progress, save_samples
from benchmarks.runtime.cells import CELLS, GROUPS, LOADS, VARIANTS, Cell, variants_for
from benchmarks.runtime.measure import Effort, measure_workload
from benchmarks.runtime.report import print_report
from benchmarks.runtime.results import Result
from benchmarks.variants import conda_python
from benchmarks.workloads import FOUNDING, MAIN


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks runtime", description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--workloads", nargs="+", choices=MAIN | FOUNDING, default=MAIN | FOUNDING)
    parser.add_argument("--loads", nargs="+", choices=LOADS, default=LOADS)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, help="stock and unspin always run")
    parser.add_argument("--rounds", type=int, default=24, help="at least so many, 8 at a time")
    parser.add_argument("--most-rounds", type=int, default=96, help="for a cell whose interval includes a limit")
    parser.add_argument("--repeats", type=int, default=1, help="jobs in a round, for longer rounds")
    parser.add_argument("--python", default=sys.executable, help="run the workloads in another environment")
    parser.add_argument(
        "--conda", type=Path, default=RESULTS / "conda", help="the conda group's environment, made if it is missing"
    )
    parser.add_argument("--output", type=Path, default=RESULTS / "runtime.json", help="where the raw samples go")
    parser.add_argument("--report", nargs="+", type=Path, metavar="FILE", help="run nothing; report saved samples")
    options = parser.parse_args(arguments)
    results = _load(options.report) if options.report else _measure(options)
    if results:
        print_report(results)
    else:
        print("No cell was measured.")


def _measure(options: argparse.Namespace) -> list[Result]:
    by_setup: dict[tuple[str, bool], list[Cell]] = {}
    for cell in CELLS:
        if cell.group in options.groups and cell.workload in options.workloads and cell.load in options.loads:
            by_setup.setdefault((cell.workload, cell.group == "conda"), []).append(cell)
    results: list[Result] = []
    effort = Effort(options.rounds, max(options.rounds, options.most_rounds), options.repeats)
    start = time.monotonic()
    for (workload, in_conda), cells in by_setup.items():
        progress(f"{time.monotonic() - start:4.0f} s  {'; '.join(map(str, cells))}")
        variants = variants_for(workload, options.variants, in_conda)
        python = conda_python(options.conda) if in_conda else options.python
        results += measure_workload(cells, variants, python, effort)
        save_samples(options.output, [result._asdict() for result in results])
    return results


def _load(paths: list[Path]) -> list[Result]:
    """A later file's cell replaces an earlier one's."""
    results = {}
    for path in paths:
        for saved in json.loads(path.read_text())["samples"]:
            cell = Cell(*saved.pop("cell"))
            results[cell] = Result(cell, **saved)
    return list(results.values())
