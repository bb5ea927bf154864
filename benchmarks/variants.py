"""Ways to start one program: as it comes, with settings made by hand, or under `unspin run`."""

import argparse
import contextlib
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from unspin.catalog import VARIABLES
from unspin.plan.environment import user_environment
from unspin.startup.handover import PLANNED
from unspin.tables import OPENBLAS_SHORT_TIMEOUT

ROOT = Path(__file__).parent.parent
UNSPIN = str(Path(sysconfig.get_path("scripts")) / "unspin")
_CONDA_PACKAGES = (
    "python=3.11",
    "pytorch=*=cpu_mkl*",
    "libblas=*=*mkl",
    "numpy",
    "scikit-learn",
    "lightgbm",
    "py-xgboost=*=cpu*",
)


class Variant(NamedTuple):
    variables: Mapping[str, str] = {}
    unspin_flags: tuple[str, ...] | None = None  # None runs without unspin
    unspin: str = UNSPIN
    heeds_install: bool = False  # else `unspin install` is switched off, so that stock is stock

    def with_flags(self, *flags: str) -> "Variant":
        return self._replace(unspin_flags=(*(self.unspin_flags or ()), *flags))

    def with_variables(self, **variables: str) -> "Variant":
        return self._replace(variables={**self.variables, **variables})

    @contextlib.contextmanager
    def start(
        self, command: Sequence[str], prefix: Sequence[str] = (), **options: Any
    ) -> Iterator["subprocess.Popen[str]"]:
        """Starts the command in a process group of its own, which ends with the block. That is no new session."""
        flags = self.unspin_flags
        launcher = [] if flags is None else [self.unspin, "run", "-q", "--no-config", *flags, "--"]
        inherited = {name: value for name, value in user_environment(os.environ).items() if name not in VARIABLES}
        if self.heeds_install:
            inherited.pop(PLANNED, None)
        with subprocess.Popen(
            [*prefix, *launcher, *command],
            env=inherited | dict(self.variables),
            cwd=ROOT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            process_group=None if options.get("start_new_session") else 0,
            **options,
        ) as process:
            try:
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def output(self, command: Sequence[str], timeout: float = 180, prefix: Sequence[str] = ()) -> str:
        with self.start(command, prefix) as process:
            output, _ = process.communicate(timeout=timeout)
        if process.returncode:
            raise SystemExit(f"{' '.join(command)} exited with status {process.returncode} under {self}")
        return output


def program(name: str, *arguments: object, python: str = sys.executable) -> list[str]:
    """The command for a module of benchmarks/programs."""
    return [python, "-m", f"benchmarks.programs.{name}", *map(str, arguments)]


def existing_command(name: str) -> str:
    """The type of an option that names a command."""
    if not (path := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"{name} is not a command")
    return os.path.abspath(path)


def conda_python(prefix: Path) -> str:
    """conda-forge's packages on MKL, with LLVM's runtime in the place of both libgomp and Intel's."""
    return str(conda_environment(prefix, *_CONDA_PACKAGES) / "bin/python")


def conda_environment(prefix: Path, *packages: str) -> Path:
    """Makes it if it is missing."""
    prefix = prefix.resolve()
    if not (prefix / "bin").exists():
        create = ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix", prefix]
        subprocess.run([*create, *packages], check=True)
    return prefix


def make_pythons(folder: Path) -> dict[str, str]:
    """Those of two new environments that differ only in `unspin install`, and borrow this one's libraries."""
    pythons = {name: str(folder / name / "bin/python") for name in ("stock", "installed")}
    for name in pythons:
        venv.create(folder / name, symlinks=True)
        (site_packages,) = (folder / name).glob("lib/python3.*/site-packages")
        (site_packages / "borrowed.pth").write_text("\n".join(path for path in sys.path if "site-packages" in path))
    subprocess.run([UNSPIN, "install", "--python", pythons["installed"]], stdout=subprocess.DEVNULL, check=True)
    return pythons


STOCK = Variant()
INSTALLED = Variant(heeds_install=True)  # for the Python of `make_pythons`
OURS = Variant(unspin_flags=())
OURS_SAME_COUNT = OURS.with_flags("--keep-threads")
# Every setting made by hand has OpenBLAS's short timeout too, so that it is no advantage of ours.
SHORT_BLAS_SPIN = Variant({"OPENBLAS_THREAD_TIMEOUT": OPENBLAS_SHORT_TIMEOUT})
ONE_THREAD = SHORT_BLAS_SPIN.with_variables(OMP_NUM_THREADS="1")
PASSIVE = SHORT_BLAS_SPIN.with_variables(OMP_WAIT_POLICY="PASSIVE")
SHORT_SPIN = SHORT_BLAS_SPIN.with_variables(GOMP_SPINCOUNT="1000")
# By default, how much memory a job hands back and faults in again depends on the heap's layout. That sets processes of
# one variant up to 20% apart for life, so every variant keeps its heap.
STEADY_HEAP = {"GLIBC_TUNABLES": f"glibc.malloc.trim_threshold={1 << 30}:glibc.malloc.mmap_threshold={32 << 20}"}
