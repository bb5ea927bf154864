"""What `unspin run` and `unspin install` cost before any work is done: time to start, also a child, and memory."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.paired import interleaved
from benchmarks.reporting import RESULTS, print_table, print_target, save_samples
from benchmarks.variants import OURS, STOCK, UNSPIN, make_pythons
from unspin import native
from unspin.plan.config import Config
from unspin.plan.config_editing import write_config

_BARE = [sys.executable, "-c", "pass"]
_PRINT_RESIDENT_KB = "print(open('/proc/self/smaps_rollup').read().split('Rss:')[1].split()[0])"
_MEMORY_PROGRAMS = {
    "Python with no OpenMP": "pass",
    "scikit-learn's boosting": "from benchmarks import workloads; workloads.measure(workloads.hgb())",
}

# The program, and whether it starts beside a config.
_INSTALLED_STARTS = {
    "python -c pass": ("pass", False),
    "python -c pass with a config": ("pass", True),
    "import numpy": ("import numpy", False),
    "import numpy with a config": ("import numpy", True),
}

# Each prints the median milliseconds of one way to start a child and wait for it.
_TIME_CHILD = """import os, statistics, subprocess, sys, timeit
print(1000 * statistics.median(timeit.repeat(lambda: {}, number=1, repeat=30)))"""
_CHILD_STARTS = {
    "true": "subprocess.run('/bin/true')",
    "true by system": "os.system('/bin/true')",
    "true in a cleared environment": "subprocess.run('/bin/true', env={})",
    "Python": "subprocess.run([sys.executable, '-c', 'pass'])",
}


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks launch", description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--output", type=Path, default=RESULTS / "launch.json", help="where the raw samples go")
    options = parser.parse_args(arguments)
    times, memory = _start_times(options.rounds), _resident_megabytes(max(1, options.rounds // 10))
    installed = _installed_start_times(options.rounds)
    children = _child_start_times(max(1, options.rounds // 4))
    samples = {"start_ms": times, "resident_mb": memory, "installed_start_ms": installed, "child_start_ms": children}
    save_samples(options.output, samples)

    added = {name: _differences(times[name], times["bare Python"]) for name in times if name != "bare Python"}
    rows = [[name, f"{statistics.median(times[name]):.1f}", _spread(added.get(name))] for name in times]
    print_table(["start", "median ms", "added ms (quartiles)"], rows)
    grown = {name: statistics.median(_differences(one["unspin"], one["stock"])) for name, one in memory.items()}
    rows = [[name, f"{statistics.median(memory[name]['stock']):.1f}", f"{grown[name]:.2f}"] for name in memory]
    print_table(["program", "resident MB on stock", "added by unspin"], rows)
    for name, differences in added.items():
        print_target(f"{name} adds under 60 ms", statistics.median(differences) < 60, _spread(differences))
    print_target("under 2 MB more resident memory", max(grown.values()) < 2, f"{max(grown.values()):.2f} at most")
    later = {title: _differences(one["installed"], one["stock"]) for title, one in installed.items()}
    rows = [[title, f"{statistics.median(installed[title]['stock']):.1f}", _spread(later[title])] for title in later]
    print_table(["after unspin install", "median ms on stock", "added ms (quartiles)"], rows)
    for title, (code, _) in _INSTALLED_STARTS.items():
        if code == "pass":
            print_target(f"{title} adds at most 3 ms", statistics.median(later[title]) <= 3, _spread(later[title]))
    _report_children(children)


def _report_children(children: dict[str, dict[str, list[float]]]) -> None:
    medians = {title: {name: statistics.median(one[name]) for name in one} for title, one in children.items()}
    rows = [[title, *(f"{value:.2f}" for value in one.values())] for title, one in medians.items()]
    print_table(["child", "ms on stock", "ms with the preload alone", "ms under unspin"], rows)
    for title, one in medians.items():
        ratio, beyond = one["unspin"] / one["stock"], one["unspin"] / one["preload"]
        print_target(f"starting {title} takes at most 1.2x", ratio <= 1.2, f"{ratio:.2f}x, {beyond:.2f}x the preload's")


def _child_start_times(rounds: int) -> dict[str, dict[str, list[float]]]:
    preload = STOCK.with_variables(LD_PRELOAD=native.library_path() or "")
    variants = {"stock": STOCK, "preload": preload, "unspin": OURS}
    times: dict[str, dict[str, list[float]]] = {title: {name: [] for name in variants} for title in _CHILD_STARTS}
    for title, call in _CHILD_STARTS.items():
        for name in interleaved(variants, rounds):
            times[title][name].append(float(variants[name].output([sys.executable, "-c", _TIME_CHILD.format(call)])))
    return times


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
        return _timed(starts, rounds)


def _installed_start_times(rounds: int) -> dict[str, dict[str, list[float]]]:
    with tempfile.TemporaryDirectory() as plain, tempfile.TemporaryDirectory() as tuned:
        write_config(Config(keep_threads=True), Path(tuned) / "unspin.toml")
        pythons = make_pythons(Path(plain))
        times = {}
        for title, (code, has_config) in _INSTALLED_STARTS.items():
            folder = tuned if has_config else plain
            times[title] = _timed({name: ([python, "-c", code], folder) for name, python in pythons.items()}, rounds)
        return times


def _timed(starts: dict[str, tuple[list[str], str]], rounds: int) -> dict[str, list[float]]:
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
