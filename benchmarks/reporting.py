"""Markdown tables, verdicts on targets, and raw samples."""

import argparse
import json
import os
import platform
import signal
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.paired import Ratio
from unspin.system.budget import read_budget

RESULTS = Path("build/benchmarks")


def positive(text: str) -> int:
    """The type of an option that counts rounds."""
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return number


def clean_up_when_terminated() -> None:
    """SIGTERM, as from `timeout`, would otherwise leave cgroups, stopped processes and QEMU behind."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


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


def print_worst_target(target: str, ratios: Mapping[Any, Ratio], at_most: float) -> None:
    """For a limit that holds for each cell."""
    worst = max(ratios, key=ratios.__getitem__)
    over = [ratio for ratio in ratios.values() if ratio.value > at_most]
    note = f" in {worst}; {len(over)} of {len(ratios)} over, {sum(ratio.low > at_most for ratio in over)} beyond noise"
    print_ratio_target(target, ratios[worst], at_most, note=note)


def describe_machine() -> str:
    return f"Linux {platform.release()} on {platform.machine()}, with {len(os.sched_getaffinity(0))} CPUs"


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def save_samples(path: Path, samples: object) -> None:
    machine = {"platform": platform.platform(), "python": platform.python_version(), **read_budget().to_dict()}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"machine": machine, "samples": samples}))
