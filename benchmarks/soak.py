"""Runs a very large number of regions while the machine's load changes: no hang, no wrong sum and flat memory."""

import argparse
import itertools
import json
import select
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks import counters
from benchmarks.neighbours import neighbour
from benchmarks.reporting import RESULTS, positive, print_table, print_target, progress, save_samples
from benchmarks.variants import OURS_SAME_COUNT, ROOT

_LOADS = ("idle", "changing", "idle", "busy")
_STEPS = 200
_HANG_SECONDS = 120
_FLAT_KB = 256


class Step(NamedTuple):
    load: str
    regions: int
    seconds: float
    wrong_sums: int
    resident_kb: int


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks soak", description=__doc__)
    parser.add_argument("--regions", type=positive, default=100_000_000)
    parser.add_argument("--fold-at-random", type=positive, metavar="SEED", help="fold, unfold and rescue at random")
    parser.add_argument("--output", type=Path, default=RESULTS / "soak.json", help="where the raw samples go")
    options = parser.parse_args(arguments)
    variant = OURS_SAME_COUNT
    if options.fold_at_random:
        variant = variant.with_variables(UNSPIN_FOLD_AT_RANDOM=str(options.fold_at_random))

    with tempfile.TemporaryDirectory() as folder:
        binary, stats_path = f"{folder}/soak", f"{folder}/stats.json"
        subprocess.run(["gcc", "-O2", "-fopenmp", ROOT / "benchmarks/programs/soak.c", "-o", binary], check=True)
        with variant.with_flags("--stats", stats_path).start([binary]) as process:
            steps = _soak(process, options.regions)
            process.communicate(timeout=_HANG_SECONDS)
        stats = json.loads(Path(stats_path).read_text())
    save_samples(options.output, {"steps": [step._asdict() for step in steps], "stats": stats})
    _report(steps, stats)
    if options.fold_at_random:
        folded, rescues = stats.get("regions_folded", 0), stats["rescues"]
        print_target("teams were folded and rescued", folded > 0 < rescues, f"{folded:,} regions, {rescues:,} rescues")


def _number_from(process: "subprocess.Popen[str]") -> int:
    assert process.stdout
    if not select.select([process.stdout], [], [], _HANG_SECONDS)[0]:
        raise SystemExit(f"MISSED: the soak hung: no step ended in {_HANG_SECONDS} s")
    if not (line := process.stdout.readline()):
        raise SystemExit(f"MISSED: the soak ended early with status {process.wait()}")
    return int(line)


def _soak(process: "subprocess.Popen[str]", regions: int) -> list[Step]:
    program = psutil.Process(_number_from(process))
    step_size = min(max(regions // _STEPS, 10_000), 500_000)
    steps = []
    for done, load in zip(range(0, regions, step_size), itertools.cycle(_LOADS)):
        count = min(step_size, regions - done)
        with neighbour(load):
            start = time.perf_counter()
            print(count, file=process.stdin, flush=True)
            wrong = _number_from(process)
            steps.append(Step(load, count, time.perf_counter() - start, wrong, program.memory_full_info().rss // 1024))
        if len(steps) % 20 == 0:
            progress(f"{done + count:,} of {regions:,} regions")
    return steps


def _report(steps: list[Step], stats: dict[str, int]) -> None:
    rows = []
    for load in dict.fromkeys(step.load for step in steps):
        regions = sum(step.regions for step in steps if step.load == load)
        seconds = sum(step.seconds for step in steps if step.load == load)
        rows.append([load, f"{regions:,}", f"{seconds:.1f}", f"{1e6 * seconds / regions:.2f}"])
    print_table(["neighbour", "regions", "seconds", "microseconds a region"], rows)
    print_table(counters.COLUMNS, [counters.columns(stats)])

    total, wrong = sum(step.regions for step in steps), sum(step.wrong_sums for step in steps)
    counted = f"{stats['regions']:,} of {total:,}, on {stats['threads_created']} created threads"
    print_target("every region ran on our runtime, with no hang", stats["regions"] == total, counted)
    print_target("no wrong sum", wrong == 0, f"{wrong} wrong")
    first, most = steps[0].resident_kb, max(step.resident_kb for step in steps)
    memory = f"{first} kB after the first step, {most} kB at most"
    print_target(f"resident memory grows by under {_FLAT_KB} kB", most - first < _FLAT_KB, memory)
