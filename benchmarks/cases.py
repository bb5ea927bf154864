"""Four faults of libgomp: thread churn, a hang after fork, a mask that narrows late, and workers times threads."""

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path

from benchmarks.paired import interleaved, paired_ratio
from benchmarks.reporting import RESULTS, print_ratio_target, print_table, print_target, progress, save_samples
from benchmarks.variants import ONE_THREAD, OURS, OURS_SAME_COUNT, ROOT, STOCK, program

_TIMED_CASES = ("late_affinity", "workers_times_threads")
_COMPARED = {"one thread": ONE_THREAD, "unspin": OURS, "unspin --keep-threads": OURS_SAME_COUNT}


def _build_churn(folder: str) -> str:
    binary = str(Path(folder) / "churn")
    subprocess.run(["gcc", "-O2", "-fopenmp", ROOT / "benchmarks/programs/churn.c", "-o", binary], check=True)
    return binary


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks cases", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--output", type=Path, default=RESULTS / "cases.json", help="where the raw samples go")
    options = parser.parse_args(arguments)

    with tempfile.TemporaryDirectory() as folder:
        binary = _build_churn(folder)
        churn = [variant.output([binary]).split() for variant in (STOCK, OURS)]
    forked = [variant.output(program("fork_after_pool")).strip() for variant in (STOCK, OURS)]
    times = {case: _time(case, options.rounds) for case in _TIMED_CASES}
    save_samples(options.output, {"churn": churn, "fork_after_pool": forked, **times})

    churn_cells = (f"{threads} threads, {float(seconds):.2f} s" for threads, seconds in churn)
    print_table(["case", "stock", "unspin"], [["churn", *churn_cells], ["fork_after_pool", *forked]])
    rows = ([case, *(f"{statistics.median(seconds):.3f}" for seconds in times[case].values())] for case in times)
    print_table(["case, median seconds", "stock (one run, projected if slow)", *_COMPARED], rows)
    print_target("churn uses 4 threads", churn[1][0] == "4", churn[1][0])
    print_target("the forked child prints its sum", forked[1] == "2000000.0", forked[1])
    for case, seconds in times.items():
        for name in ("unspin", "unspin --keep-threads"):
            ratio = paired_ratio(seconds[name], seconds["one thread"])
            print_ratio_target(f"{case}, {name} over one thread", ratio, at_most=2.5)
    shared = times["workers_times_threads"]
    ratio = paired_ratio(shared["unspin"], shared["one thread"])
    print_ratio_target("workers_times_threads, unspin over the hand setting of one thread each", ratio, at_most=1.1)


def _time(case: str, rounds: int) -> dict[str, list[float]]:
    progress(case)
    seconds = {"stock": [float(STOCK.output(program(case)))], **{name: [] for name in _COMPARED}}
    for name in interleaved(_COMPARED, rounds):
        seconds[name].append(float(_COMPARED[name].output(program(case))))
    return seconds
