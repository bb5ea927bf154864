"""What `unspin run` costs before any work is done: time to start, and resident memory."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.paired import interleaved
from benchmarks.reporting import RESULTS, print_table, print_target, save_samples
from benchmarks.variants import OURS, STOCK, UNSPIN
from unspin.plan.config import Config, write_config

_BARE = [sys.executable, "-c", "pass"]
_PRINT_RESIDENT_KB = "print(open('/proc/self/smaps_rollup').read().split('Rss:')[1].split()[0])"
_MEMORY_PROGRAMS = {
    "Python with no OpenMP": "pass",
    "scikit-learn's boosting": "from benchmarks import workloads; workloads.measure(workloads.hgb())",
}


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks launch", description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--output", type=Path, default=RESULTS / "launch.json", help="where the raw samples go")
    options = parser.parse_args(arguments)
    times, memory = _start_times(options.rounds), _resident_megabytes(max(1, options.rounds // 10))
    save_samples(options.output, {"start_ms": times, "resident_mb": memory})

    added = {name: _differences(times[name], times["bare Python"]) for name in times if name != "bare Python"}
    rows = [[name, f"{statistics.median(times[name]):.1f}", _spread(added.get(name))] for name in times]
    print_table(["start", "median ms", "added ms (quartiles)"], rows)
    grown = {name: statistics.median(_differences(one["unspin"], one["stock"])) for name, one in memory.items()}
    rows = [[name, f"{statistics.median(memory[name]['stock']):.1f}", f"{grown[name]:.2f}"] for name in memory]
    print_table(["program", "resident MB on stock", "added by unspin"], rows)
    for name, differences in added.items():
        print_target(f"{name} adds under 60 ms", statistics.median(differences) < 60, _spread(differences))
    print_target("under 2 MB more resident memory", max(grown.values()) < 2, f"{max(grown.values()):.2f} at most")


def _differences(these: list[float], those: list[float]) -> list[float]:
    return [this - that for this, that in zip(these, those, strict=True)]


def _spread(values: list[float] | None) -> str:
    if not values or len(values) < 2:
        return f"{values[0]:.1f}" if values else ""
    low, middle, high = statistics.quantiles(values, method="inclusive")
    return f"{middle:.1f} ({low:.1f}-{high:.1f})"


def _start_times(rounds: int) -> dict[str, list[float]]:
    with tempfile.TemporaryDirectory() as plain, tempfile.TemporaryDirectory() as tuned:
        write_config(Config(threads=1), Path(tuned) / "unspin.toml")
        launched = [UNSPIN, "run", *_BARE]
        starts = {
            "bare Python": (_BARE, plain),
            "unspin run": (launched, plain),
            "unspin run with a config": (launched, tuned),
        }
        times: dict[str, list[float]] = {name: [] for name in starts}
        for name in interleaved(starts, rounds + 1):
            command, folder = starts[name]
            start = time.perf_counter()
            subprocess.run(command, cwd=folder, stderr=subprocess.DEVNULL, check=True)
            times[name].append(1000 * (time.perf_counter() - start))
    # The first round may have compiled bytecode.
    return {name: values[1:] for name, values in times.items()}


def _resident_megabytes(rounds: int) -> dict[str, dict[str, list[float]]]:
    variants = {"stock": STOCK, "unspin": OURS}
    memory: dict[str, dict[str, list[float]]] = {title: {name: [] for name in variants} for title in _MEMORY_PROGRAMS}
    for title, code in _MEMORY_PROGRAMS.items():
        for name in interleaved(variants, rounds):
            kilobytes = variants[name].output([sys.executable, "-c", f"{code}\n{_PRINT_RESIDENT_KB}"])
            memory[title][name].append(int(kilobytes) / 1024)
    return memory
