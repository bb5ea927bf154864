"""Runs the cells of one setup."""

import contextlib
import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from benchmarks.paired import interleaved
from benchmarks.reporting import progress
from benchmarks.residents import Resident, neighbour, run_together
from benchmarks.runtime.cells import OUR_VARIANTS, Cell
from benchmarks.variants import Variant, program
from tests.support.cgroups import cpu_quota

# A rival's run is cut short at this many times stock's run alone. Ours get far longer, so that they give a digest.
_RIVAL_PATIENCE = 4
_OUR_PATIENCE = 50
_LONGEST_YARDSTICK_SECONDS = 0.2
# A run under a quota has to span several of its 0.1 s periods.
_QUOTA_REPEATS = 3


class Result(NamedTuple):
    cell: Cell
    wall: dict[str, list[float]]  # by variant, then round; for a pair, until both copies are done
    cpu: dict[str, list[float]]
    digests: dict[str, list[str | None]]  # None for a run that was cut short
    stock_digests: list[str]  # of every whole run on stock in this setup
    stats: dict[str, int]  # of our runtime, over all cells of this setup


def measure_setup(
    cells: Sequence[Cell], variants: Mapping[str, Variant], python: str, rounds: int, repeats: int
) -> list[Result]:
    setup = cells[0].setup
    copies = 2 if any(cell.load == "pair" for cell in cells) else 1
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        try:
            residents = _start(stack, cells[0], variants, python, copies, folder)
        except pytest.skip.Exception as reason:
            progress(f"  skipped: {reason}")
            return []
        reference = [run_together([resident])[0] for resident in residents["stock"][:1] * 2]
        for resident in (resident for group in residents.values() for resident in group):
            run_together([resident], limit=2)
        repeats *= _QUOTA_REPEATS if setup.quota else 1
        yardstick = min(reference[-1].wall, _LONGEST_YARDSTICK_SECONDS) * repeats
        results = [_measure_cell(cell, residents, rounds, repeats, yardstick) for cell in cells]
        for resident in residents["unspin"]:
            resident.finish()
        reports: list[dict[str, Any]] = [json.loads(path.read_text()) for path in folder.glob("*.json")]
    stats = {key: sum(report[key] for report in reports) for key in ("regions", "passed_through", "threads_created")}
    seen = [sample.digest for sample in reference] + [digest for one in results for digest in one.digests["stock"]]
    return [result._replace(stock_digests=sorted(set(filter(None, seen))), stats=stats) for result in results]


def _start(
    stack: contextlib.ExitStack, cell: Cell, variants: Mapping[str, Variant], python: str, copies: int, folder: Path
) -> dict[str, list[Resident]]:
    workload, team, quota = cell.setup
    processes: dict[str, list[Any]] = {name: [] for name in variants}
    for name, variant in variants.items():
        command = program("resident", workload, *([team] if team and name != "one-thread" else []), python=python)
        for copy in range(copies):
            counted = variant.with_flags("--stats", str(folder / f"{copy}.json")) if name == "unspin" else variant
            prefix = stack.enter_context(cpu_quota(quota)) if quota else ()
            processes[name].append(stack.enter_context(counted.start(command, prefix)))
    return {name: [Resident(process) for process in group] for name, group in processes.items()}


def _measure_cell(
    cell: Cell, residents: Mapping[str, list[Resident]], rounds: int, repeats: int, yardstick: float
) -> Result:
    result = Result(cell, *({name: [] for name in residents} for _ in range(3)), [], {})
    with neighbour(cell.load):
        for name in interleaved(residents, rounds):
            group = residents[name]
            # A single copy's rounds alternate between the processes, so that one lucky memory layout decides less.
            running = group if cell.load == "pair" else [group[len(result.wall[name]) % len(group)]]
            patience = _OUR_PATIENCE if name in OUR_VARIANTS else _RIVAL_PATIENCE
            samples = run_together(running, yardstick * patience, repeats)
            result.wall[name].append(max(sample.wall for sample in samples))
            result.cpu[name].append(sum(sample.cpu for sample in samples))
            result.digests[name].extend(sample.digest for sample in samples)
    return result
