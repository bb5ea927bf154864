"""Servers, worker pools, clusters and mixed libraries: stock, the best setting made by hand, and unspin."""

import argparse
import contextlib
import json
import math
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks import variants
from benchmarks.paired import interleaved, paired_ratio
from benchmarks.reporting import RESULTS, print_ratio_target, print_table, print_target, progress, save_samples
from benchmarks.residents import Resident, run_together
from benchmarks.variants import ONE_THREAD, OURS, PASSIVE, SHORT_BLAS_SPIN, STOCK, Variant, program
from benchmarks.workloads import Sample
from tests.integrations.loopback import loopback_only
from unspin.system.budget import read_budget

_LIMIT_SECONDS = 1.0
# For the idle threads of a process's children, which `Resident.settle` does not see.
_PAUSE_SECONDS = 0.05
_ENABLED = STOCK.with_variables(ENABLE_UNSPIN="1")


class Scenario(NamedTuple):
    command: list[str]
    rivals: dict[str, Variant]  # ours is judged against the fastest of these
    ours: Variant = OURS
    repeats: int = 1
    copies: int = 1
    limit: float = 1.1


def _scenarios() -> dict[str, Scenario]:
    by_hand = {"stock": STOCK, "one thread": ONE_THREAD, "passive": PASSIVE}
    for_two = dict(by_hand)
    if (half := read_budget().threads // 2) > 1:
        for_two["half each"] = SHORT_BLAS_SPIN.with_variables(OMP_NUM_THREADS=str(half))
    # joblib, Dask and torchrun already limit their workers, so waiting makes no difference there.
    for_launchers = {name: variant for name, variant in for_two.items() if name != "passive"}
    quiet_onnx = {"no ONNX spin": SHORT_BLAS_SPIN, "both passive": PASSIVE}
    quiet_onnx = {name: variant.with_variables(ONNX_SPINS="0") for name, variant in quiet_onnx.items()}
    one_onnx_thread = ONE_THREAD.with_variables(ONNX_THREADS="1")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    for_blas = {"stock": STOCK, "one thread": ONE_THREAD, "short BLAS spin": SHORT_BLAS_SPIN}
    launched = {"unspin run": OURS}
    return {
        "gunicorn": Scenario(program("serving", "--preload", "--workers=2"), for_two),
        "threaded-server": Scenario(program("serving", "--threads=4"), by_hand),
        "grid-search": Scenario(program("grid_search"), for_launchers),
        "dask": Scenario(program("dask_job"), for_launchers, _ENABLED),
        "torchrun": Scenario([*torchrun, "--nproc-per-node=2", *program("rank")[1:]], for_launchers, repeats=2),
        "onnx-pytorch": Scenario(
            program("resident", "onnx"), {"stock": STOCK, "one thread": one_onnx_thread} | quiet_onnx
        ),
        "scipy-numpy": Scenario(program("resident", "scipy"), for_blas),
        "numpy": Scenario(program("resident", "numpy"), {"stock": STOCK}, repeats=2, limit=1),
        "enable-mixed": Scenario(program("resident", "mixed"), launched, _ENABLED, repeats=2),
        "enable-lgb-pair": Scenario(program("resident", "lgb"), launched, _ENABLED, repeats=2, copies=2),
    }


def main(arguments: list[str]) -> None:
    scenarios = _scenarios()
    names = [*scenarios, "java"]
    parser = argparse.ArgumentParser("python -m benchmarks services", description=__doc__)
    parser.add_argument("--scenarios", nargs="+", choices=names, default=names)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--output", type=Path, default=RESULTS / "services.json", help="where the raw samples go")
    options = parser.parse_args(arguments)
    results = {}
    for name in (name for name in scenarios if name in options.scenarios):
        progress(name)
        results[name] = _measure(scenarios[name], options.rounds)
        save_samples(options.output, results)
    rows = ([name, variant, *_medians(samples)] for name in results for variant, samples in results[name].items())
    print_table(["scenario", "variant", "median ms a round", "p99 latency, ms"], rows)
    for name, samples in results.items():
        _print_targets(name, scenarios[name], samples)
    if "java" in options.scenarios:
        _check_java()


def _measure(scenario: Scenario, rounds: int) -> dict[str, list[Sample]]:
    """A variant that hangs has one sample, of infinite time."""
    isolated = loopback_only()
    with contextlib.ExitStack() as stack:
        processes = {
            name: [stack.enter_context(variant.start(scenario.command, isolated)) for _ in range(scenario.copies)]
            for name, variant in (scenario.rivals | {"unspin": scenario.ours}).items()
        }
        residents = {name: [Resident(process) for process in group] for name, group in processes.items()}

        def take_turn(name: str) -> Sample:
            sample = max(run_together(residents[name], _LIMIT_SECONDS, scenario.repeats), key=lambda one: one.wall)
            time.sleep(_PAUSE_SECONDS)
            return sample

        warm_ups = {name: take_turn(name) for name in residents}
        samples = {name: [first] if math.isinf(first.wall) else [] for name, first in warm_ups.items()}
        working = [name for name in residents if not samples[name]]
        for name in interleaved(working, rounds):
            samples[name].append(take_turn(name))
        for resident in (resident for name in working for resident in residents[name]):
            resident.finish()
    return samples


def _hung(samples: list[Sample]) -> bool:
    return any(math.isinf(sample.wall) for sample in samples)


def _medians(samples: list[Sample]) -> list[str]:
    if _hung(samples):
        return ["hangs", ""]
    cut = " (cut short and projected)" if any(sample.digest is None for sample in samples) else ""
    p99 = f"{1000 * statistics.median(sample.p99 for sample in samples):.1f}" if samples[0].p99 else ""
    return [f"{1000 * statistics.median(sample.wall for sample in samples):.0f}{cut}", p99]


def _print_targets(name: str, scenario: Scenario, samples: dict[str, list[Sample]]) -> None:
    if _hung(samples["unspin"]):
        print_target(f"{name} runs under unspin", False, "it hangs")
        return
    for field, title in (("wall", "time"), ("p99", "p99 latency")):
        values = {who: [getattr(one, field) for one in taken] for who, taken in samples.items() if not _hung(taken)}
        if all(ours := values.pop("unspin")):
            best = min(values, key=lambda who: statistics.geometric_mean(values[who]))
            print_ratio_target(f"{name}, {title} over {best}", paired_ratio(ours, values[best]), at_most=scenario.limit)


def _check_java() -> None:
    if not shutil.which("java"):
        print("- not run: Java through JNI: no JDK is installed")
        return
    sources = variants.ROOT / "benchmarks/programs"
    with tempfile.TemporaryDirectory() as folder:
        library, stats = f"{folder}/libteam.so", Path(folder) / "stats.json"
        subprocess.run(["gcc", "-shared", "-fPIC", "-fopenmp", sources / "team_jni.c", "-o", library], check=True)
        command = ["java", str(sources / "Team.java"), library]
        allotted = max(1, read_budget().threads // 2)
        stock, ours = (
            int(variant.with_variables(SLURM_CPUS_PER_TASK=str(allotted)).output(command))
            for variant in (STOCK, OURS.with_flags("--stats", str(stats)))
        )
        regions = json.loads(stats.read_text())["regions"]
    evidence = f"with {allotted} allotted, a team of {ours} (stock: {stock}); regions on our runtime: {regions}"
    print_target(
        "Java through JNI is sized and runs on our runtime", ours == max(allotted, 2) and regions > 0, evidence
    )
