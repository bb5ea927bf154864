"""What `unspin doctor` costs the program that it watches, and that its own memory and records stay bounded."""

import argparse
import contextlib
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.paired import interleaved, paired_ratio, pooled_ratio
from benchmarks.reporting import RESULTS, print_ratio_target, print_table, print_target, progress, save_samples
from benchmarks.variants import UNSPIN
from unspin.record.storage import load_record

_WORKLOADS = ("copy", "cnn", "gemm", "lgb", "hgb")
_JOBS = (sys.executable, "-m", "benchmarks.programs.timed_jobs")
_FLOODS = {"regions": 5_000_000, "threads": 20_000, "children": 5_000}
_MOST_OVERHEAD = 1.03
_MOST_GROWTH_MIB = 16
_MOST_RECORD_KIB = 512
# Long enough for the other variant's idle workers to stop spinning.
_SETTLE_SECONDS = 0.03


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks doctor", description=__doc__)
    parser.add_argument("--launches", type=int, default=6, help="fresh pairs of processes")
    parser.add_argument("--rounds", type=int, default=7, help="jobs of each workload in each process")
    parser.add_argument("--workloads", nargs="+", default=_WORKLOADS)
    parser.add_argument("--scale", type=float, default=1.0, help="of the floods of regions, threads and children")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        _overhead(Path(folder), options.workloads, options.launches, options.rounds)
        _bounds(Path(folder), options.scale)


def _doctor(record: Path) -> list[str]:
    return [str(UNSPIN), "doctor", "--save", str(record), "--output", str(record.with_suffix(".txt")), "--"]


@contextlib.contextmanager
def _resident(command: list[str]) -> Iterator[subprocess.Popen[str]]:
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, **streams) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGCONT)


def _time_job(process: subprocess.Popen[str], workload: str) -> float:
    time.sleep(_SETTLE_SECONDS)
    print(workload, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def _one_launch(record: Path, workloads: list[str], rounds: int) -> dict[tuple[str, str], float]:
    medians = {}
    with _resident(list(_JOBS)) as stock, _resident([*_doctor(record), *_JOBS]) as watched:
        variants = {"stock": stock, "watched": watched}
        for workload in workloads:
            seconds: dict[str, list[float]] = {name: [] for name in variants}
            for name in interleaved(variants, rounds + 1):
                # The doctor's sampling is part of the overhead, so it must not slow the stock variant too.
                watched.send_signal(signal.SIGCONT if name == "watched" else signal.SIGSTOP)
                seconds[name].append(_time_job(variants[name], workload))
            medians |= {(workload, name): statistics.median(times[1:]) for name, times in seconds.items()}
    if not any(site.parallel_calls for process in load_record(record).processes for site in process.sites):
        sys.exit("the observer counted no parallel region, so there is no overhead to report")
    return medians


def _overhead(folder: Path, workloads: list[str], launches: int, rounds: int) -> None:
    # A process's memory layout shifts all its times, so the launch, and not the job, is the unit of the interval.
    results = []
    for launch in range(launches):
        progress(f"launch {launch + 1} of {launches}")
        results.append(_one_launch(folder / "jobs.json", workloads, rounds))
    cells = {
        workload: (
            [result[workload, "watched"] for result in results],
            [result[workload, "stock"] for result in results],
        )
        for workload in workloads
    }
    save_samples(RESULTS / "doctor.json", cells)
    print_table(
        ["workload", "stock s", "watched s", "watched / stock"],
        [
            [name, f"{statistics.median(stock):.3f}", f"{statistics.median(watched):.3f}", paired_ratio(watched, stock)]
            for name, (watched, stock) in cells.items()
        ],
    )
    print_ratio_target("watched / stock over all workloads", pooled_ratio(cells.values()), at_most=_MOST_OVERHEAD)
    worst = max(cells, key=lambda name: paired_ratio(*cells[name]).value)
    print_ratio_target(f"watched / stock on the worst ({worst})", paired_ratio(*cells[worst]), at_most=_MOST_OVERHEAD)
    print()


def _flood(program: Path, kind: str, count: int) -> tuple[float, float, float]:
    """Seconds from start to report, the doctor's peak memory in MiB, and the record's size in KiB."""
    record = program.with_name("flood.json")
    start = time.perf_counter()
    # Through a small launcher, since a child's peak starts at that of the process that forked it.
    command = [sys.executable, "-c", _MEASURED, *_doctor(record), str(program), kind, str(count)]
    peak_kib = int(subprocess.run(command, check=True, capture_output=True, text=True).stdout)
    return time.perf_counter() - start, peak_kib / 1024, os.path.getsize(record) / 1024


_MEASURED = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def _bounds(folder: Path, scale: float) -> None:
    program = folder / "floods"
    source = Path(__file__).parent / "programs" / "floods.c"
    subprocess.run(["gcc", "-O2", "-fopenmp", "-pthread", source, "-o", program], check=True)
    floods = [("regions", 1), *((kind, max(1, int(count * scale))) for kind, count in _FLOODS.items())]
    results = {f"{count:,} {kind}": _flood(program, kind, count) for kind, count in floods}
    rows = [[name, f"{seconds:.2f}", f"{peak:.1f}", f"{size:.1f}"] for name, (seconds, peak, size) in results.items()]
    print_table(["program", "start to report s", "doctor's peak MiB", "record KiB"], rows)
    _, peaks, sizes = zip(*results.values(), strict=True)
    growth = max(peaks) - peaks[0]
    print_target(f"memory grows by at most {_MOST_GROWTH_MIB} MiB", growth <= _MOST_GROWTH_MIB, f"{growth:.1f} MiB")
    print_target(f"records stay under {_MOST_RECORD_KIB} KiB", max(sizes) < _MOST_RECORD_KIB, f"{max(sizes):.0f} KiB")
