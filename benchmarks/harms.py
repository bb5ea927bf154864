"""Programs that unspin cannot help, and must not slow: forks, short-lived workers, many libraries, many children."""

import argparse
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from benchmarks.paired import interleaved, paired_ratio
from benchmarks.reporting import RESULTS, print_ratio_target, print_table, progress, save_samples
from benchmarks.variants import INSTALLED, OURS, ROOT, STOCK, make_pythons, program

# For each job of programs/harms.py, its title.
JOBS = {
    "forks": "100 forks with OpenCV and a busy thread",
    "forks_after_a_job": "40 such after an OpenCV job, until the children end",
    "forked_workers": "120 forked workers with scikit-learn",
    "spawned_workers": "20 spawned workers",
    "plugins": "3,000 OpenMP libraries and 200 reloads",
    "children": "400 small child processes",
}
# For each route, how it starts and in which environment.
ROUTES = {
    "stock": (STOCK, "stock"),
    "run": (OURS, "stock"),
    "install": (INSTALLED, "installed"),
    "enable()": (STOCK.with_variables(ENABLE="1"), "stock"),
}
_PLUGINS = 3000
_TARGET = 1.2

Samples = dict[str, list[float]]


def _make_plugins(folder: Path) -> None:
    source, first = ROOT / "benchmarks/programs/plugin.c", folder / "0.so"
    subprocess.run(["cc", "-fopenmp", "-shared", "-fPIC", source, "-o", first], check=True)
    for number in range(1, _PLUGINS):
        shutil.copy(first, folder / f"{number}.so")


def _measure(job: str, folder: Path, pythons: dict[str, str], rounds: int) -> tuple[Samples, Samples]:
    seconds: Samples = {route: [] for route in ROUTES}
    megabytes: Samples = {route: [] for route in ROUTES}
    for route in interleaved(ROUTES, rounds):
        variant, environment = ROUTES[route]
        command = program("harms", job, folder, python=pythons[environment])
        took, peak, has_unspin = map(float, variant.output(command).split())
        if has_unspin != (route != "stock"):
            raise SystemExit(f"unspin was {'on' if has_unspin else 'off'} in {job} on the route {route}")
        seconds[route].append(took)
        megabytes[route].append(peak)
    return seconds, megabytes


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks harms", description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--output", type=Path, default=RESULTS / "harms.json", help="where the raw samples go")
    options = parser.parse_args(arguments)
    cells: dict[str, Samples] = {}
    with tempfile.TemporaryDirectory() as folder:
        pythons = make_pythons(Path(folder))
        if "plugins" in options.jobs:
            _make_plugins(Path(folder))
        for job in options.jobs:
            progress(JOBS[job])
            cells[f"{JOBS[job]}, s"], megabytes = _measure(job, Path(folder), pythons, options.rounds)
            if job == "plugins":
                cells[f"{JOBS[job]}, peak MB"] = megabytes
    save_samples(options.output, cells)

    ours = [route for route in ROUTES if route != "stock"]
    ratios = {title: {name: paired_ratio(cell[name], cell["stock"]) for name in ours} for title, cell in cells.items()}
    rows = ([title, f"{statistics.median(cells[title]['stock']):.2f}", *ratios[title].values()] for title in cells)
    print_table(["cell", "stock", *(f"{route} to that" for route in ours)], rows)
    for title, by_route in ratios.items():
        route, worst = max(by_route.items(), key=lambda pair: pair[1].value)
        print_ratio_target(f"{title}, over stock on every route", worst, at_most=_TARGET, note=f" under {route}")
