"""Two copies of a program on each of the other pools, against one thread each."""

import argparse
import glob
import importlib.util
import os
import sys

from benchmarks.crowding import Race, run_races
from benchmarks.reporting import print_ratio_target, print_table, progress
from benchmarks.variants import ONE_THREAD, OURS_SAME_COUNT, STOCK, program

_CPUS = str(len(os.sched_getaffinity(0)))
_MKL = os.path.join(sys.prefix, "lib", "libmkl_rt.so*")
# For each pool: the workload, the module or library that it needs, and the variable that sizes it.
POOLS = {
    "BLIS on OpenMP": ("dgemm", "/usr/lib/*/blis-openmp/libblis.so.4", "BLIS_NUM_THREADS"),
    "BLIS on pthreads": ("dgemm", "/usr/lib/*/blis-pthread/libblis.so.4", "BLIS_NUM_THREADS"),
    "MKL": ("dgemm", _MKL, "MKL_NUM_THREADS"),
    "numba's workqueue": ("prange", "numba", "NUMBA_NUM_THREADS"),
    "TensorFlow": ("tensorflow", "tensorflow", "TF_NUM_INTRAOP_THREADS"),
    "ONNX Runtime": ("session", "onnxruntime", "ONNX_THREADS"),
    "oneDNN": ("batch_norm", "torch", "MKL_NUM_THREADS"),
}
_LIMITS = {"ONNX Runtime": 1.15, "oneDNN": 1.15}


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks other_pools", description=__doc__)
    parser.add_argument("--pools", nargs="+", choices=POOLS, default=POOLS)
    parser.add_argument("--generations", type=int, default=3, help="of fresh processes")
    options = parser.parse_args(arguments)
    races = []
    for title in options.pools:
        workload, need, variable = POOLS[title]
        libraries = sorted(glob.glob(need)) if os.path.isabs(need) else []
        if not (libraries if os.path.isabs(need) else importlib.util.find_spec(need)):
            progress(f"{title}: skipped, since it is not installed")
            continue
        progress(title)
        common = {"BLAS_LIBRARY": "".join(libraries[:1]), "NUMBA_THREADING_LAYER": "workqueue"}
        # BLIS alone has one thread unless it is asked for more.
        threaded = common | ({variable: _CPUS} if variable == "BLIS_NUM_THREADS" else {})
        variants = {
            "stock": STOCK.with_variables(**threaded),
            "one-thread": ONE_THREAD.with_variables(**common, **{variable: "1"}),
            "unspin": OURS_SAME_COUNT.with_variables(**threaded),
        }
        races.append(Race(title, "pair"))
        run_races(
            races[-1:],
            program("resident", workload),
            variants,
            lambda race: ["stock", "one-thread", "unspin"] if race.generations < options.generations else [],
        )
    rows = (
        [
            race.program,
            race.milliseconds("one-thread"),
            *(race.ratio(name, "one-thread") for name in ("stock", "unspin")),
        ]
        for race in races
    )
    print_table(["pool", "one thread each, ms", "stock to that", "unspin to that"], rows)
    for race in races:
        ratio = race.ratio("unspin", "one-thread")
        print_ratio_target(f"{race.program} over one thread each", ratio, at_most=_LIMITS.get(race.program, 2))
