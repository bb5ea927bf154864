"""How long `unspin doctor` takes to scan this environment, from its start to its report."""

import argparse
import importlib.util
import statistics
import subprocess
import sys
import time

from benchmarks.reporting import RESULTS, print_table, print_target, save_samples
from benchmarks.variants import UNSPIN

_WANTED = ("torch", "scipy", "sklearn")


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks scan", description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    rounds = parser.parse_args(arguments).rounds
    if missing := [name for name in _WANTED if importlib.util.find_spec(name) is None]:
        sys.exit(f"the target is for an environment that has {', '.join(missing)}")
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        subprocess.run([UNSPIN, "doctor", "--python", sys.executable], check=True, stdout=subprocess.DEVNULL)
        seconds.append(time.perf_counter() - start)
    save_samples(RESULTS / "scan.json", seconds)
    median = statistics.median(seconds)
    figures = (seconds[0], median, min(seconds), max(seconds))
    print_table(["first s", "median s", "least s", "most s"], [[f"{figure:.2f}" for figure in figures]])
    print_target("the scan takes under 2 s with PyTorch, SciPy and scikit-learn", median < 2, f"{median:.2f} s")
