"""Counts on 2 sockets of 16 cores with 2 threads each, against what the manual promises. Nothing is timed.

Linux numbers the CPUs so that 2n and 2n + 1 share a core, and the first socket has 0 to 31.
"""

import argparse
import contextlib
import functools
import json
import platform
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.neighbours import cpu_cgroup, entering
from benchmarks.reporting import print_target
from benchmarks.residents import Resident, run_together
from benchmarks.variants import INSTALLED, OURS, OURS_SAME_COUNT, STOCK, UNSPIN, Variant, program

_ONE_SOCKET = {"cpuset.cpus": "32-63"}
_SIX_CORES = {"cpuset.cpus": "0-5,32-37"}
_LIFTED = {"cpu.max": "max", "cpuset.cpus": "0-63"}


class Check(NamedTuple):
    title: str
    expected: object
    found: object


def _quota(cpus: float) -> dict[str, str]:
    return {"cpu.max": f"{cpus * 100_000:.0f} 100000"}


@contextlib.contextmanager
def _limited(limits: dict[str, str] | None) -> Iterator[Path]:
    with cpu_cgroup() as folder:
        for name, value in (limits or {}).items():
            (folder / name).write_text(value)
        yield folder


def _json(variant: Variant, command: Sequence[str], limits: dict[str, str] | None = None) -> Any:
    with _limited(limits) as folder:
        return json.loads(variant.output(command, prefix=entering(folder)))


def _counts(
    folder: Path, variant: Variant, workers: int = 0, limits: dict[str, str] | None = None, python: str = sys.executable
) -> list[dict[str, Any]]:
    with_library = variant.with_variables(TEAM_LIBRARY=str(folder / "plugin"))
    return _json(with_library, program("counting", workers, python=python), limits)


def _sizes(processes: Sequence[dict[str, Any]]) -> str:
    return "; ".join(sorted({f"OpenMP {one['team']}, OpenBLAS {one['blas']}" for one in processes}))


def budget(_: Path) -> Iterator[Check]:
    command = [UNSPIN, "budget", "--format", "json"]
    whole = _json(STOCK, command)
    found = (whole["logical_cpus"], whole["physical_cores"], len(whole["numa_nodes"]), whole["threads"])
    yield Check("CPUs, cores, nodes and the budget", (64, 32, 2, 32), found)
    yield Check("a mask of 8 CPUs on 8 cores", 8, _json(STOCK, ["taskset", "-c", "0-15:2", *command])["threads"])
    for title, limits, threads in (
        ("a cpuset of one socket", _ONE_SOCKET, 16),
        ("a cpuset of 6 cores on both sockets", _SIX_CORES, 6),
        ("a quota of 2.5 CPUs", _quota(2.5), 3),
        ("a quota of 40 CPUs", _quota(40), 32),
        ("a quota of 8 CPUs in that cpuset of 6 cores", _SIX_CORES | _quota(8), 6),
        ("a low weight, which is no limit", {"cpu.weight": "10"}, 32),
    ):
        yield Check(title, threads, _json(STOCK, command, limits)["threads"])


@functools.cache
def _stock_bits_on_cores(folder: Path) -> str:
    return _counts(folder, STOCK.with_variables(OMP_NUM_THREADS="32"))[0]["bits"]


def counts(folder: Path) -> Iterator[Check]:
    stock = _counts(folder, STOCK)
    yield Check("stock", "OpenMP 64, OpenBLAS 64", _sizes(stock))
    yield Check("OpenBLAS's bits follow the count", True, stock[0]["bits"] != _stock_bits_on_cores(folder))
    kept = _counts(folder, OURS_SAME_COUNT)
    yield Check("`--keep-threads`", "OpenMP 64, OpenBLAS 64", _sizes(kept))
    yield Check("its OpenBLAS bits are stock's", stock[0]["bits"], kept[0]["bits"])
    yield Check("a cpuset of one socket", "OpenMP 16, OpenBLAS 16", _sizes(_counts(folder, OURS, 0, _ONE_SOCKET)))
    exact = _counts(folder, OURS.with_flags("--threads", "32"), limits=_SIX_CORES)
    yield Check("`--threads 32` on 6 cores", "OpenMP 32, OpenBLAS 32", _sizes(exact))
    yield Check("its OpenBLAS bits are stock's with 32", _stock_bits_on_cores(folder), exact[0]["bits"])


def _route(folder: Path, variant: Variant, python: str = sys.executable) -> Iterator[Check]:
    whole = _counts(folder, variant, python=python)
    yield Check("the whole machine", "OpenMP 32, OpenBLAS 32", _sizes(whole))
    yield Check("its OpenBLAS bits are stock's with 32", _stock_bits_on_cores(folder), whole[0]["bits"])
    yield Check("a quota of 4 CPUs", "OpenMP 32, OpenBLAS 4", _sizes(_counts(folder, variant, 0, _quota(4), python)))
    yield Check("4 workers", "OpenMP 32, OpenBLAS 8", _sizes(_counts(folder, variant, 4, python=python)))


def run(folder: Path) -> Iterator[Check]:
    return _route(folder, OURS)


def install(folder: Path) -> Iterator[Check]:
    return _route(folder, INSTALLED, str(folder / "installed/bin/python"))


def enable(folder: Path) -> Iterator[Check]:
    return _route(folder, STOCK.with_variables(ENABLE_UNSPIN="1"))


def shares(folder: Path) -> Iterator[Check]:
    yield Check("4 workers, a quota of 8 CPUs", "OpenMP 32, OpenBLAS 2", _sizes(_counts(folder, OURS, 4, _quota(8))))
    yield Check("`--workers 8`", "OpenMP 4, OpenBLAS 4", _sizes(_counts(folder, OURS.with_flags("--workers", "8"))))


def pinning(folder: Path) -> Iterator[Check]:
    for workers, limits, where, cores in (
        (4, None, "", [8, 8, 8, 8]),
        (3, None, "", [8, 8, 16]),
        (2, _SIX_CORES, " on 6 cores", [3, 3]),
    ):
        found = _counts(folder, OURS.with_flags("--pin"), workers, limits)
        masks = [set(one["cpus"]) for one in found]
        title = f"{workers} workers{where}"
        yield Check(
            f"{title}: their whole cores", cores, sorted(sum(cpu ^ 1 in mask for cpu in mask) // 2 for mask in masks)
        )
        yield Check(f"{title}: the CPUs that they cover", 2 * sum(cores), len(set().union(*masks)))
        yield Check(f"{title}: the most nodes of one", 1, max(len({cpu // 32 for cpu in mask}) for mask in masks))
        beyond = sum(max(one["team"], one["blas"]) > len(one["cpus"]) // 2 for one in found)
        yield Check(f"{title}: those with more threads than cores", 0, beyond)


def bits(folder: Path) -> Iterator[Check]:
    for workload in ("barriers", "regions"):
        command = [str(folder / "smoothing"), workload]
        on_64, on_32 = (_digests(STOCK.with_variables(OMP_NUM_THREADS=count), command) for count in ("64", "32"))
        yield Check(f"{workload}: stock's bits follow the count", True, on_64 != on_32)
        for title, variant, changes, expected in (
            ("a team of 64", OURS_SAME_COUNT, [{}], on_64),
            ("a team of 32", OURS, [{}], on_32),
            ("a team of 32, as a quota and a cpuset come and go", OURS, [{}, _quota(2), _SIX_CORES, _LIFTED], on_32),
        ):
            with tempfile.TemporaryDirectory() as scratch:
                stats = Path(scratch, "stats.json")
                found = _digests(variant.with_flags("--stats", str(stats)), command, changes)
                counted = json.loads(stats.read_text())
            yield Check(f"{workload}: {title}", expected, found)
            ours = (counted["regions"] > 0, counted["passed_through"])
            yield Check(
                f"its {counted['regions']} regions, {counted['regions_folded']} folded, were ours", (True, 0), ours
            )


def _digests(variant: Variant, command: Sequence[str], changes: Sequence[dict[str, str]] = ({},)) -> set[str | None]:
    """Of a job after each change to the running program's cgroup."""
    digests = set()
    with cpu_cgroup() as folder, variant.start(command, entering(folder)) as process:
        resident = Resident(process)
        for limits in changes:
            for name, value in limits.items():
                (folder / name).write_text(value)
            digests.add(run_together([resident])[0].digest)
        resident.finish()
    return digests


def doctor(folder: Path) -> Iterator[Check]:
    layers, copies = ([str(folder / "founding"), name] for name in ("layers", "copies"))
    with _only_cores(24):
        found = _faults(layers)
        yield Check("48 threads on 24 cores", ["threads-exceed-cores"], list(found))
        finding = found.get("threads-exceed-cores", {})
        yield Check("its fix", "export OMP_NUM_THREADS=24", finding.get("fix"))
        yield Check("it says that `run` cures it", True, finding.get("cured_by_run"))
        yield Check("the team under `run`", 24, _json(OURS, layers))
        yield Check("the finding after its fix", False, "threads-exceed-cores" in _faults(layers, OMP_NUM_THREADS="24"))
    with _only_cores(18), tempfile.TemporaryDirectory() as scratch:
        found = _faults(copies)
        yield Check("tiny copies on 36 CPUs", ["threads-exceed-cores", "tiny-regions"], sorted(found))
        yield Check("it says that `run` cures them", True, found.get("tiny-regions", {}).get("cured_by_run"))
        stats = Path(scratch, "stats.json")
        team = _json(OURS_SAME_COUNT.with_flags("--stats", str(stats)), copies)
        counted = json.loads(stats.read_text())
        regions, folded, alone = (counted[name] for name in ("regions", "regions_folded", "regions_run_by_caller"))
        title = f"under `run`, the team, and whether most copies folded ({folded} of {regions}, {alone} to one thread)"
        yield Check(title, (36, True), (team, folded > regions / 2))


def _faults(command: Sequence[str], **variables: str) -> dict[str, dict[str, Any]]:
    report = _json(STOCK.with_variables(**variables), [UNSPIN, "doctor", "--format", "json", "--", *command])
    return {finding["rule"]: finding for finding in report["findings"] if finding["severity"] != "info"}


@contextlib.contextmanager
def _only_cores(cores: int) -> Iterator[None]:
    """Takes each socket's other cores offline, so that the machine itself is that small."""
    switches = [Path(f"/sys/devices/system/cpu/cpu{cpu}/online") for cpu in range(64) if cpu % 32 >= cores]
    for switch in switches:
        switch.write_text("0")
    yield
    for switch in switches:
        switch.write_text("1")


GROUPS = {group.__name__: group for group in (budget, counts, run, install, enable, shares, pinning, bits, doctor)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of compiled programs")
    parser.add_argument("--checks", nargs="+", choices=GROUPS, default=GROUPS)
    options = parser.parse_args()
    if not Path("/run/shared/command").exists():
        raise SystemExit("This takes CPUs offline, so it runs only in the emulated machine of `make kernels`.")
    print(f"## Linux {platform.release()} with 64 CPUs on 2 sockets with SMT, emulated")
    verdicts = []
    for name in options.checks:
        print(f"\n### {name}\n")
        for title, expected, found in GROUPS[name](options.programs):
            verdicts.append(found == expected)
            print_target(title, verdicts[-1], f"{found}" if verdicts[-1] else f"{found}, where {expected} is right")
    print(f"\n{sum(verdicts)} of {len(verdicts)} checks are met.\n")
    raise SystemExit(not all(verdicts))


if __name__ == "__main__":
    main()
