"""What the counters of `status --pid` cost: unspin as it comes, over unspin with UNSPIN_NO_METRICS."""

import argparse
import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.paired import interleaved, paired_ratio, pooled_ratio
from benchmarks.reporting import positive, print_ratio_target, print_table, print_target, progress
from benchmarks.residents import Resident, run_together
from benchmarks.variants import OURS, ROOT, STEADY_HEAP, program
from benchmarks.workloads import WORKLOADS
from unspin.launch.readings import NO_METRICS, counts_of, read_processes

_COUNTING = OURS.with_variables(**STEADY_HEAP, **{NO_METRICS: "0"})
_VARIANTS = {"counting": _COUNTING, "not counting": _COUNTING.with_variables(**{NO_METRICS: "1"})}
_PARTS = ("workloads", "reading")
_ONE_COUNT = "an empty region of 1 thread, ns"
_TURNS = 6  # of each pair of processes
_READING = "import timeit, numpy, unspin; print(min(timeit.repeat(unspin.metrics, number=100)) * 1e4)"

Samples = dict[str, list[float]]


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks counting", description=__doc__)
    parser.add_argument("--rounds", type=positive, default=8, help="each has new processes")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=["copy", "cnn", "lgb", "hgb", "numpy"])
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    options = parser.parse_args(arguments)
    bare = _time_bare_costs(options.rounds * _TURNS)
    _print_ratios("nothing but overhead, median", bare)
    if "workloads" in options.parts:
        rates: dict[str, float] = {}
        cells = {name: _time_workload(name, options.rounds, rates) for name in options.workloads}
        _print_ratios("workload, median s", cells)
        pooled = pooled_ratio(tuple(cell.values()) for cell in cells.values())
        print_ratio_target(f"counting over not counting ({pooled.value - 1:+.2%})", pooled, at_most=1.01)
        # Finer than a timing of the workloads can be. Spinning is counted by threads that have nothing else to do.
        with_count, without = map(min, bare[_ONE_COUNT].values())
        busiest = max(rates, key=rates.__getitem__)
        share = (with_count - without) * 1e-9 * rates[busiest]
        evidence = f"{share:.3%} in {busiest}: {rates[busiest]:,.0f} counts a second, at {with_count - without:.1f} ns"
        print_target("counts times their cost, under 1%", share < 0.01, evidence)
        print()
    if "reading" in options.parts:
        print(f"A call of unspin.metrics() takes {float(OURS.output([sys.executable, '-c', _READING])):.0f} us.")


def _time_workload(workload: str, rounds: int, rates: dict[str, float]) -> Samples:
    """A process keeps its own speed for life, which would hide a difference this small. So a round is a new pair."""
    samples: Samples = {name: [] for name in _VARIANTS}
    for number in range(rounds):
        progress(f"{workload}: round {number + 1} of {rounds}")
        with contextlib.ExitStack() as stack:
            residents, walls = {}, {name: [] for name in _VARIANTS}
            for name in interleaved(_VARIANTS, 1, number):
                residents[name] = Resident(stack.enter_context(_VARIANTS[name].start(program("resident", workload))))
                run_together([residents[name]])
            for name in interleaved(_VARIANTS, _TURNS, number):
                walls[name].append(run_together([residents[name]])[0].wall)
            for name, resident in residents.items():
                counts = counts_of(read_processes([resident.pid]))
                if bool(counts.regions or counts.openblas) != (name == "counting"):
                    raise SystemExit(f"{workload} was meant to be {name}, but has {counts}")
                samples[name].append(statistics.median(walls[name]))
                if name == "counting":
                    events = counts.regions + counts.regions_folded + counts.regions_run_by_caller
                    rates[workload] = (events + counts.openblas_waits) / ((_TURNS + 1) * samples[name][-1])
    return samples


def _time_bare_costs(rounds: int) -> dict[str, Samples]:
    with tempfile.TemporaryDirectory() as folder:
        binary = str(Path(folder) / "overheads")
        subprocess.run(["gcc", "-O2", "-fopenmp", ROOT / "benchmarks/programs/overheads.c", "-o", binary], check=True)

        def start_and_run_one_region(name: str) -> float:
            started = time.perf_counter()
            _VARIANTS[name].output(["sh", "-c", 'for _ in $(seq 50); do "$0" region 2 1; done', binary])
            return (time.perf_counter() - started) * 1e3

        cases = {
            _ONE_COUNT: lambda name: _VARIANTS[name].output([binary, "region", "1", "1000000"]),
            "an empty region of 2 threads, ns": lambda name: _VARIANTS[name].output([binary, "region", "2", "200000"]),
            "a barrier of 2 threads, ns": lambda name: _VARIANTS[name].output([binary, "barrier", "2", "200000"]),
            "50 processes of one region each, ms": start_and_run_one_region,
        }
        cells: dict[str, Samples] = {case: {name: [] for name in _VARIANTS} for case in cases}
        for case, measure in cases.items():
            for name in interleaved(_VARIANTS, rounds):
                cells[case][name].append(float(measure(name)))
    return cells


def _print_ratios(title: str, cells: dict[str, Samples]) -> None:
    rows = (
        [name, *(f"{statistics.median(each):.4g}" for each in cell.values()), paired_ratio(*cell.values())]
        for name, cell in cells.items()
    )
    print_table([title, *_VARIANTS, "ratio"], rows)
