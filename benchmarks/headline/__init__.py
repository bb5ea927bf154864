"""The README's picture: familiar programs without unspin, on one thread and with unspin."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from benchmarks.crowded import ARMS, RIVALS
from benchmarks.headline.figures import Case, load_cases, save_cases
from benchmarks.headline.measure import PROGRAMS, measure_program
from benchmarks.headline.picture import draw
from benchmarks.reporting import RESULTS, positive, print_table, print_target, progress
from benchmarks.variants import ROOT


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks headline", description=__doc__)
    parser.add_argument("--rounds", type=positive, default=6, help="in each generation")
    parser.add_argument("--generations", type=positive, default=2, help="of fresh processes")
    parser.add_argument("--figures", type=Path, default=RESULTS / "headline.json", help="where the figures are saved")
    parser.add_argument("--picture", type=Path, default=ROOT / "docs/results.svg", help="an SVG or PNG file")
    parser.add_argument("--redraw", action="store_true", help="measure nothing, and use the saved figures")
    options = parser.parse_args(arguments)
    if not options.redraw:
        cases: list[Case] = []
        for workload, title in PROGRAMS.items():
            progress(title)
            cases += measure_program(workload, options.rounds, options.generations)
        save_cases(options.figures, cases)
    elif not options.figures.is_file():
        parser.error(f"there are no saved figures in {options.figures}")
    cases, cpus = load_cases(options.figures)
    _print_cases(cases)
    differing = [f"{case.program}, {case.load}" for case in cases if not case.has_same_results]
    print_target("unspin's results equal stock's", not differing, "; ".join(differing) or f"in {len(cases)} cases")
    if differing:
        raise SystemExit("The picture was not drawn, since results differ.")
    draw(cases, cpus, options.picture)
    progress(f"Drew {options.picture}")


def _print_cases(cases: Sequence[Case]) -> None:
    print_table(
        ["program", "load", *ARMS, *(f"unspin / {rival}" for rival in RIVALS)],
        ([case.program, case.load, *case.times.values(), *case.ratios.values()] for case in cases),
    )
