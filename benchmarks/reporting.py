"""Markdown tables, verdicts on targets, and raw samples."""

import json
import platform
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.paired import Ratio
from unspin.system.budget import read_budget

RESULTS = Path("build/benchmarks")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def print_target(target: str, met: bool, evidence: str) -> None:
    print(f"- {'met' if met else 'MISSED'}: {target}: {evidence}", flush=True)


def print_ratio_target(
    target: str, ratio: Ratio, at_most: float | None = None, at_least: float | None = None, note: str = ""
) -> None:
    """Judges by the estimate, and says when the interval does not settle it."""
    limit = at_least if at_most is None else at_most
    assert limit is not None
    doubt = "; the interval includes the limit" if ratio.low < limit < ratio.high else ""
    met = ratio.value >= limit if at_most is None else ratio.value <= limit
    print_target(f"{target}, at {'least' if at_most is None else 'most'} {limit:g}", met, f"{ratio}{note}{doubt}")


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def save_samples(path: Path, samples: object) -> None:
    machine = {"platform": platform.platform(), "python": platform.python_version(), **read_budget().to_dict()}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"machine": machine, "samples": samples}))
