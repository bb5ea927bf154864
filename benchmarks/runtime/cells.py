"""What is measured: the cells, in groups, and the variants that compete in each."""

import os
import sys
from typing import NamedTuple

from benchmarks import variants, workloads
from benchmarks.variants import Variant
from unspin.launch.preload import runtime_for
from unspin.system.budget import read_budget

LOADS = ("alone", "pair", "busy", "changing")
SAME_COUNT_RIVALS = ("stock", "passive", "short-spin", "intel", "llvm", "blocktime-0", "blocktime-1")
# `unspin` keeps the thread count, as its rivals do; `sized` is plain `unspin run`, where that lowers the count.
OUR_VARIANTS = ("unspin", "sized")
VARIANTS = (*SAME_COUNT_RIVALS, "one-thread", *OUR_VARIANTS)


class Setup(NamedTuple):
    """What a process is started with. Cells of one setup share their processes."""

    workload: str
    team: int | None = None
    quota: int | None = None


class Cell(NamedTuple):
    group: str
    setup: Setup
    load: str

    def __str__(self) -> str:
        workload, team, quota = self.setup
        workload = f"conda {workload}" if self.group == "conda" else workload
        circumstance = f"team of {team}" if team else f"{quota}-CPU quota" if quota else self.load
        return f"{workload}, {circumstance}"


_GROUPS = {
    "main": [(Setup(name), load) for name in workloads.MAIN for load in ("alone", "pair", "busy")],
    "conda": [(Setup(name), load) for name in workloads.MAIN for load in ("alone", "pair", "busy")],
    "founding": [(Setup(name), load) for name in workloads.FOUNDING for load in ("alone", "pair")],
    "changing": [(Setup(name), "changing") for name in ("copy", "cnn", "lgb", "hgb")],
    "quota": [(Setup(name, quota=1), "alone") for name in ("copy", "lgb")],
    "teams": [(Setup("copy", team), "alone") for team in (2, 16, 64)]
    + [(Setup("lgb", team), "alone") for team in (16, 64)],
}
GROUPS = tuple(_GROUPS)
CELLS = [Cell(group, setup, load) for group, cells in _GROUPS.items() for setup, load in cells]


def variants_for(setup: Setup, wanted: list[str] | None, in_conda: bool = False) -> dict[str, Variant]:
    """The wanted variants that exist here. By default, all but the second of Intel's and LLVM's runtimes."""
    available = {
        "stock": variants.STOCK,
        "one-thread": variants.ONE_THREAD,
        "passive": variants.PASSIVE,
        "short-spin": variants.SHORT_SPIN,
    }
    for name in ("intel", "llvm"):
        runtime = runtime_for(name, sys.executable, os.environ)
        if runtime.name == name and runtime.path and (wanted or "intel" not in available):
            available[name] = variants.SHORT_BLAS_SPIN.with_variables(LD_PRELOAD=runtime.path)
    if in_conda:
        times = {f"blocktime-{time}": variants.STOCK.with_variables(KMP_BLOCKTIME=time) for time in "01"}
        available = {"stock": variants.STOCK, **times}
    elif setup.workload == "numpy":
        # With no OpenMP the hand settings are one and the same, and the best of several would only be the luckiest.
        available = {name: available[name] for name in ("stock", "one-thread", "short-spin")}
    available["unspin"] = variants.OURS_SAME_COUNT
    budget = read_budget()
    if not setup.team and (setup.quota or budget.threads) < (budget.logical_cpus or 0):
        available["sized"] = variants.OURS
    common = variants.STEADY_HEAP | ({"OMP_NUM_THREADS": str(setup.team)} if setup.team else {})
    available = {name: old._replace(variables={**common, **old.variables}) for name, old in available.items()}
    return {name: variant for name, variant in available.items() if not wanted or name in (*wanted, "stock", "unspin")}
