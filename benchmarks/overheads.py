"""The runtime's own costs: a region, a barrier, a dynamic chunk, idle workers, and how they grow with the team."""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.paired import interleaved, paired_ratio
from benchmarks.reporting import print_ratio_target, print_table, print_target
from benchmarks.variants import OURS_SAME_COUNT, PASSIVE, ROOT, STOCK, Variant
from unspin import native
from unspin.launch.preload import runtime_for
from unspin.system.budget import read_budget

_PARTS = ("costs", "clang", "idle", "growth")
_SOURCE = ROOT / "benchmarks/programs/overheads.c"
_REPEATS = {"region": 200_000, "barrier": 500_000, "chunk": 5_000_000}
_TEAMS = (2, 4, 16, 64, 256)
_COUNTED_REPEATS = (50, 250)
# A worker that wakes once, to find nothing to do, uses about this much.
_IDLE_MICROSECONDS = 50


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks overheads", description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        binary = str(Path(folder) / "overheads")
        subprocess.run(["gcc", "-O2", "-fopenmp", _SOURCE, "-o", binary], check=True)
        if "costs" in options.parts:
            _compare_costs(binary, _rivals_of_gcc_code(), options.rounds)
        if "clang" in options.parts:
            subprocess.run(["clang", "-O2", "-fopenmp", _SOURCE, "-o", f"{binary}-clang"], check=True)
            _compare_costs(f"{binary}-clang", {"LLVM, from clang": STOCK}, options.rounds)
        if "idle" in options.parts:
            _measure_idle_use(binary, options.rounds)
        if "growth" in options.parts:
            _count_growth(binary)


def _rivals_of_gcc_code() -> dict[str, Variant]:
    rivals = {"libgomp": STOCK}
    llvm = runtime_for("llvm", sys.executable, os.environ)
    if llvm.name == "llvm" and llvm.path:
        rivals["LLVM"] = STOCK.with_variables(LD_PRELOAD=llvm.path)
    return rivals


def _compare_costs(binary: str, rivals: dict[str, Variant], rounds: int) -> None:
    variants = {**rivals, "unspin": OURS_SAME_COUNT}
    team = str(read_budget().threads)
    costs: dict[str, dict[str, list[float]]] = {construct: {name: [] for name in variants} for construct in _REPEATS}
    for construct, repeats in _REPEATS.items():
        for name in interleaved(variants, rounds):
            costs[construct][name].append(float(variants[name].output([binary, construct, team, str(repeats)])))
    rows = ([construct, *(f"{statistics.median(ns):.1f}" for ns in costs[construct].values())] for construct in costs)
    print_table([f"median ns, team of {team}", *variants], rows)
    for construct, samples in costs.items():
        best = min(rivals, key=lambda name, samples=samples: statistics.geometric_mean(samples[name]))
        print_ratio_target(f"{construct} over {best}", paired_ratio(samples["unspin"], samples[best]), at_most=1)
    print()


def _measure_idle_use(binary: str, rounds: int) -> None:
    def median_use(variant: Variant, team: int) -> float:
        return statistics.median(float(variant.output([binary, "idle", str(team), "200"])) for _ in range(rounds))

    used = {team: [median_use(variant, team) for variant in (STOCK, OURS_SAME_COUNT)] for team in (2, 16, 64)}
    rows = ([team, *(f"{microseconds:.0f}" for microseconds in pair)] for team, pair in used.items())
    print_table(["team: workers' CPU microseconds after the first idle millisecond", "libgomp", "unspin"], rows)
    worst = max(ours for _, ours in used.values())
    print_target("workers stop within 1 ms", worst <= _IDLE_MICROSECONDS, f"at most {worst:.0f} microseconds later")
    print()


def _count_growth(binary: str) -> None:
    """Counts with passive waiting, which makes every wait a sleep and leaves spinning out of the instructions."""
    if not (shutil.which("valgrind") and shutil.which("strace")):
        print("Counting instructions and system calls needs valgrind and strace.")
        return
    rows = []
    for team in _TEAMS:
        counts = [
            _per_member(counter, binary, construct, team)
            for construct in ("region", "barrier")
            for counter in (_instructions, _system_calls)
        ]
        rows.append([team, *(f"{count:.1f}" for count in counts)])
    print_table(["team", "region: instructions", "system calls", "barrier: instructions", "system calls"], rows)
    print("Counts are for each member. They show growth with the team, and are no timing of a machine that large.")


def _per_member(counter: Callable[[list[str]], int], binary: str, construct: str, team: int) -> float:
    """The difference between two lengths of run, which cancels start-up."""
    short, long = (counter([binary, construct, str(team), str(repeats)]) for repeats in _COUNTED_REPEATS)
    # The program warms up with a tenth more.
    return (long - short) / ((_COUNTED_REPEATS[1] - _COUNTED_REPEATS[0]) * 1.1) / team


def _tool_report(tool: list[str], command: list[str]) -> str:
    variant = PASSIVE.with_variables(LD_PRELOAD=native.library_path() or "", UNSPIN_THREADS="keep")
    with variant.start([*tool, *command], stderr=subprocess.STDOUT) as process:
        return process.communicate(timeout=300)[0]


def _instructions(command: list[str]) -> int:
    tool = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]
    return int(re.findall(r"I\s+refs:\s+([\d,]+)", _tool_report(tool, command))[-1].replace(",", ""))


def _system_calls(command: list[str]) -> int:
    return int(re.findall(r"(\d+) total", _tool_report(["strace", "-fcq", "-U", "calls,name"], command))[-1])
