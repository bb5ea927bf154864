"""What is measured: the cells, in groups, and the variants that compete in each."""

import os
import sys
from typing import NamedTuple

from benchmarks import variants, workloads
from benchmarks.variants import Variant
from unspin.launch.preload import runtime_for

LOADS = ("alone", "pair", "busy", "changing")
# All keep the thread count, as unspin does here.
RIVALS = ("stock", "passive", "short-spin", "intel", "llvm", "blocktime-0", "blocktime-1")
VARIANTS = (*RIVALS, "unspin")


class Cell(NamedTuple):
    group: str
    workload: str
    load: str

    def __str__(self) -> str:
        return f"{'conda ' if self.group == 'conda' else ''}{self.workload}, {self.load}"


_GROUPS = {
    "main": (workloads.MAIN, ("alone", "pair", "busy")),
    "conda": (workloads.MAIN, ("alone", "pair", "busy")),
    "founding": (workloads.FOUNDING, ("alone", "pair")),
    "changing": (("copy", "cnn", "lgb", "hgb"), ("changing",)),
}
GROUPS = tuple(_GROUPS)
CELLS = [Cell(group, name, load) for group, (names, loads) in _GROUPS.items() for name in names for load in loads]


def variants_for(workload: str, wanted: list[str] | None, in_conda: bool = False) -> dict[str, Variant]:
    """The wanted variants that exist here. By default, all but the second of Intel's and LLVM's runtimes."""
    available = {"stock": variants.STOCK, "passive": variants.PASSIVE, "short-spin": variants.SHORT_SPIN}
    for name in ("intel", "llvm"):
        runtime = runtime_for(name, sys.executable, os.environ)
        if runtime.name == name and runtime.path and (wanted or "intel" not in available):
            available[name] = variants.SHORT_BLAS_SPIN.with_variables(LD_PRELOAD=runtime.path)
    if in_conda:
        times = {f"blocktime-{time}": variants.STOCK.with_variables(KMP_BLOCKTIME=time) for time in "01"}
        available = {"stock": variants.STOCK, **times}
    elif workload == "numpy":
        # With no OpenMP the hand settings are one and the same, and the best of several would only be the luckiest.
        available = {name: available[name] for name in ("stock", "short-spin")}
    available["unspin"] = variants.OURS_SAME_COUNT
    available = {name: variant.with_variables(**variants.STEADY_HEAP) for name, variant in available.items()}
    return {name: variant for name, variant in available.items() if not wanted or name in (*wanted, "stock", "unspin")}
