"""Runs the cells of one workload, in generations of fresh processes, since some luck lasts as long as a process."""

import contextlib
import json
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.neighbours import neighbour
from benchmarks.paired import interleaved
from benchmarks.residents import Resident, run_together
from benchmarks.runtime.cells import Cell
from benchmarks.runtime.results import Result
from benchmarks.variants import Variant, program

# A rival's run is cut short at this many times stock's run alone. Ours get far longer, so that they give a digest.
_RIVAL_PATIENCE = 4
_OUR_PATIENCE = 50
_LONGEST_YARDSTICK_SECONDS = 0.2
_ROUNDS_A_GENERATION = 8
_COUNTS = ("regions", "passed_through", "threads_created")


class Effort(NamedTuple):
    rounds: int  # for every cell
    most_rounds: int  # for a cell that is still in doubt
    repeats: int


def measure_workload(
    cells: Sequence[Cell], variants: Mapping[str, Variant], python: str, effort: Effort
) -> list[Result]:
    workload, repeats = cells[0].workload, effort.repeats
    results = [Result(cell, *({name: [] for name in variants} for _ in range(3)), [], {}) for cell in cells]
    stock_digests: set[str | None] = set()
    counts: Counter[str] = Counter()
    yardstick = 0.0
    while races := [(result, names) for result in results if (names := _entrants(result, effort))]:
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            residents = _start(stack, workload, _processes_needed(races), variants, python, folder)
            if not yardstick:
                reference = [run_together([resident])[0] for resident in residents["stock"][:1] * 2]
                stock_digests.update(sample.digest for sample in reference)
                yardstick = min(reference[-1].wall, _LONGEST_YARDSTICK_SECONDS) * repeats
            for resident in (resident for group in residents.values() for resident in group):
                run_together([resident], limit=2)
            for result, names in races:
                rounds = min(_ROUNDS_A_GENERATION, effort.most_rounds - result.rounds)
                _add_rounds(result, {name: residents[name] for name in names}, rounds, repeats, yardstick)
                stock_digests.update(result.digests["stock"])
            for resident in residents["unspin"]:
                resident.finish()
            for report in (json.loads(path.read_text()) for path in folder.glob("*.json")):
                counts.update({key: report[key] for key in _COUNTS})
    seen = sorted(filter(None, stock_digests))
    return [result._replace(stock_digests=seen, stats=dict(counts)) for result in results]


def _entrants(result: Result, effort: Effort) -> list[str]:
    """All variants run in the first generation. One that misses a generation stays out, so that rounds stay paired."""
    if not result.rounds:
        return list(result.wall)
    wanted = result.in_doubt() if result.rounds < effort.most_rounds else []
    if result.rounds < effort.rounds:
        wanted += result.contenders()
    rivals = [name for name in dict.fromkeys(wanted) if len(result.wall[name]) == result.rounds]
    return ["unspin", *rivals] if rivals else []


def _processes_needed(races: Sequence[tuple[Result, Sequence[str]]]) -> dict[str, int]:
    needed: dict[str, int] = {}
    for result, names in races:
        for name in names:
            needed[name] = max(needed.get(name, 0), 2 if result.cell.load == "pair" else 1)
    return needed


def _start(
    stack: contextlib.ExitStack,
    workload: str,
    needed: Mapping[str, int],
    variants: Mapping[str, Variant],
    python: str,
    folder: Path,
) -> dict[str, list[Resident]]:
    command = program("resident", workload, python=python)
    processes: dict[str, list[Any]] = {name: [] for name in needed}
    for name, copies in needed.items():
        variant = variants[name]
        for copy in range(copies):
            counted = variant.with_flags("--stats", str(folder / f"{copy}.json")) if name == "unspin" else variant
            processes[name].append(stack.enter_context(counted.start(command)))
    return {name: [Resident(process) for process in group] for name, group in processes.items()}


def _add_rounds(
    result: Result, residents: Mapping[str, list[Resident]], rounds: int, repeats: int, yardstick: float
) -> None:
    with neighbour(result.cell.load):
        for name in interleaved(residents, rounds, seed=result.rounds):
            group = residents[name]
            # A single copy's rounds alternate between the processes, so that one lucky memory layout decides less.
            running = group if result.cell.load == "pair" else [group[len(result.wall[name]) % len(group)]]
            patience = _OUR_PATIENCE if name == "unspin" else _RIVAL_PATIENCE
            samples = run_together(running, yardstick * patience, repeats)
            result.wall[name].append(max(sample.wall for sample in samples))
            result.cpu[name].append(sum(sample.cpu for sample in samples))
            result.digests[name].extend(sample.digest for sample in samples)
