"""What is measured: the cells, in groups, and who runs in each."""

from typing import NamedTuple

from benchmarks import variants
from benchmarks.variants import Variant

OPENMP = ("copy", "cnn", "gemm", "lgb", "xgb", "hgb", "encoder", "policy", "mnist")
WORKLOADS = (*OPENMP, "mixed", "rnn", "dataloader")
LOADS = ("alone", "pair", "busy", "changing", "quota")
TEAMS = (32, 128)


class Group(NamedTuple):
    rivals: tuple[str, ...]  # a cell is judged against the best of these
    limit: float | None = None  # for each cell


GROUPS = {
    "crowded": Group(("one thread",), 1.25),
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

    def __str__(self) -> str:
        return f"{self.setup}, {self.ours if self.team else self.load}"

    @property
    def ours(self) -> str:
        return f"team of {self.team}" if self.team else "unspin"

    @property
    def rivals(self) -> tuple[str, ...]:
        return GROUPS[self.group].rivals


_ON_BOTH = [Setup(name, build) for build in ("gnu", "conda") for name in OPENMP]
CELLS = [
    *(Cell("crowded", setup, load) for setup in _ON_BOTH for load in ("pair", "busy")),
    *(Cell("alone", setup, "alone") for setup in dict.fromkeys([*_ON_BOTH, *map(Setup, WORKLOADS)])),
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
