"""Boots Debian's kernels under QEMU: each runs the crowded cells, and a machine of 64 CPUs checks the counts."""

import argparse
import compileall
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import crowded
from benchmarks.kernels.guest.large_machine import GROUPS
from benchmarks.kernels.images import image_of
from benchmarks.kernels.machine import QEMU, large_hardware, run_in_machine, timed_hardware
from benchmarks.kernels.workloads import NAMES
from benchmarks.reporting import clean_up_when_terminated, positive, progress
from benchmarks.variants import ROOT, make_pythons
from unspin.system.budget import read_budget

_CACHE = ROOT.resolve() / "build/kernels"
_SERIES = ("6.1", "6.12")
_TOOLS = {QEMU: "qemu-system-x86", "gcc": "gcc", "apt-get": "apt", "dpkg-deb": "dpkg"}
# Each of the guest's CPUs needs a core of the host's, and the jobs are too small for more.
_MOST_TIMED_CPUS = 4


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.kernels", description=__doc__)
    parser.add_argument("--boots", nargs="+", choices=(*_SERIES, "large"), default=(*_SERIES, "large"))
    parser.add_argument("--workloads", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--loads", nargs="+", choices=crowded.LOADS, default=crowded.LOADS)
    crowded.add_options(parser)
    parser.add_argument("--checks", nargs="+", choices=GROUPS, default=GROUPS, help="of the large machine")
    parser.add_argument("--timeout", type=positive, default=3600, help="seconds for each boot")
    options = parser.parse_args()
    _check_host()
    clean_up_when_terminated()
    _CACHE.mkdir(parents=True, exist_ok=True)
    images = {boot: image_of(_SERIES[-1] if boot == "large" else boot, _CACHE) for boot in options.boots}
    failed = []
    with tempfile.TemporaryDirectory(dir=_CACHE) as programs:
        _prepare(Path(programs))
        for boot, image in images.items():
            if boot == "large":
                hardware, module = large_hardware(sockets=2, cores=16, threads=2), "large_machine"
                arguments = ["--checks", *options.checks]
            else:
                hardware, module = timed_hardware(min(read_budget().threads, _MOST_TIMED_CPUS)), "crowded_cells"
                arguments = _crowded_arguments(options)
            command = [sys.executable, "-m", f"benchmarks.kernels.guest.{module}", programs, *arguments]
            start = time.monotonic()
            progress(f"Booting {boot}")
            if run_in_machine(image, hardware, command, _CACHE / f"{boot}.log", options.timeout):
                failed.append(boot)
            progress(f"That boot took {time.monotonic() - start:.0f} s")
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}")


def _check_host() -> None:
    if platform.machine() != "x86_64":
        raise SystemExit("The machines run this host's own programs, so it has to be x86_64.")
    if missing := [package for tool, package in _TOOLS.items() if not shutil.which(tool)]:
        raise SystemExit(f"This needs Debian, with these packages: {' '.join(missing)}")


def _prepare(folder: Path) -> None:
    """The guests cannot write to the host's files, and would compile slowly."""
    for name, flags in (("smoothing", ()), ("founding", ()), ("plugin", ("-shared", "-fPIC"))):
        source = ROOT / f"benchmarks/programs/{name}.c"
        subprocess.run(["gcc", "-O2", "-fopenmp", *flags, source, "-o", folder / name], check=True)
    compileall.compile_dir(ROOT / "benchmarks", quiet=1)
    make_pythons(folder)


def _crowded_arguments(options: argparse.Namespace) -> list[str]:
    return [
        *("--workloads", *options.workloads, "--loads", *options.loads, "--neighbours", *options.neighbours),
        f"--crowded-rounds={options.crowded_rounds}",
        f"--crowded-generations={options.crowded_generations}",
    ]


if __name__ == "__main__":
    main()
