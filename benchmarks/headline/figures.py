"""What the picture shows, in the form in which it is saved."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.reporting import save_samples


class Time(NamedTuple):
    milliseconds: float  # the median
    is_projected: bool  # in some rounds, which were cut short

    def __str__(self) -> str:
        return f"{self.milliseconds:,.0f} ms{'*' if self.is_projected else ''}"


class Case(NamedTuple):
    program: str
    load: str
    times: dict[str, Time]  # by variant
    ratios: dict[str, str]  # unspin's time over each rival's, with its interval
    has_same_results: bool


def save_cases(path: Path, cases: Sequence[Case]) -> None:
    save_samples(path, [case._asdict() for case in cases])


def load_cases(path: Path) -> tuple[list[Case], int]:
    """Also gives the number of CPUs that they were measured on."""
    saved = json.loads(path.read_text())
    cases = [
        Case(**case | {"times": {name: Time(*time) for name, time in case["times"].items()}})
        for case in saved["samples"]
    ]
    return cases, saved["machine"]["logical_cpus"]
