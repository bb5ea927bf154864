"""What is measured: the cells, in groups, and who runs in each."""

import os
from typing import NamedTuple

from benchmarks import crowded, variants
from benchmarks.neighbours import PLACES
from benchmarks.variants import Variant

OPENMP = ("copy", "cnn", "gemm", "lgb", "xgb", "hgb", "encoder", "policy", "mnist")
WORKLOADS = (*OPENMP, "mixed", "rnn", "dataloader", "ggml")
LOADS = ("alone", "pair", "busy", "changing", "quota")
BUILDS = {"gnu": "this environment", "conda": "conda-forge on MKL", "llama.cpp": "conda-forge's, for ggml"}
_CPUS = len(os.sched_getaffinity(0))
TEAMS = (max(32, 2 * _CPUS), max(128, 4 * _CPUS))


class Group(NamedTuple):
    rivals: tuple[str, ...]  # a cell is judged against the best of these
    limit: float | None = None  # for each cell


GROUPS = {
    "crowded": Group(crowded.RIVALS),
    "alone": Group(("stock", "baseline"), 1.05),
    "teams": Group(("one thread", "stock")),
    "changing": Group(("one thread", "stock")),
}


class Setup(NamedTuple):
    """Cells of one setup share their processes."""

    workload: str
    build: str = "gnu"
    quota: int | None = None

    def __str__(self) -> str:
        name = self.workload if self.build == "gnu" else f"{self.build} {self.workload}"
        return f"{name} under a {self.quota}-CPU quota" if self.quota else name


class Cell(NamedTuple):
    group: str
    setup: Setup
    load: str
    team: int | None = None
    place: str | None = None  # of a crowded cell's neighbour

    def __str__(self) -> str:
        where = f", {PLACES[self.place]}" if self.place else ""
        return f"{self.setup}, {self.ours if self.team else self.load}{where}"

    @property
    def ours(self) -> str:
        return f"team of {self.team}" if self.team else "unspin"

    @property
    def rivals(self) -> tuple[str, ...]:
        return GROUPS[self.group].rivals


_ON_BOTH = [Setup(name, build) for build in ("gnu", "conda") for name in OPENMP]
_CROWDED = [*_ON_BOTH, Setup("ggml", "llama.cpp")]
_ALONE = [*_CROWDED, *map(Setup, ("mixed", "rnn", "dataloader"))]
CELLS = [
    *(Cell("crowded", setup, load, place=place) for setup in _CROWDED for load in crowded.LOADS for place in PLACES),
    *(Cell("alone", setup, "alone") for setup in _ALONE),
    # XGBoost never asks for more threads than there are CPUs.
    *(Cell("teams", Setup(name), "alone", team) for name in OPENMP if name != "xgb" for team in TEAMS),
    *(Cell("teams", Setup("encoder", quota=1), "quota", team) for team in TEAMS),
    *(Cell("changing", Setup(name), "changing") for name in ("copy", "cnn", "lgb", "hgb", "encoder")),
]


class Entrant(NamedTuple):
    variant: Variant
    team: int | None = None  # what the program tells PyTorch


def baseline_variant(command: str | None) -> Variant:
    same_count = variants.OURS_SAME_COUNT
    return same_count._replace(unspin=command) if command else same_count.with_variables(UNSPIN_NO_FOLDING="1")


def with_team(variant: Variant, cell: Cell) -> Entrant:
    """Under a quota the count is the program's own call alone, which beats every variable."""
    is_exported = cell.team and not cell.setup.quota
    return Entrant(variant.with_variables(OMP_NUM_THREADS=str(cell.team)) if is_exported else variant, cell.team)


def entrants_of(cell: Cell, baseline: Variant) -> dict[str, Entrant]:
    rivals = {"stock": variants.STOCK, "one thread": variants.ONE_THREAD, "baseline": baseline}
    ours = with_team(variants.OURS if cell.team else variants.OURS_SAME_COUNT, cell)
    return {cell.ours: ours} | {name: Entrant(rivals[name]) for name in cell.rivals}
