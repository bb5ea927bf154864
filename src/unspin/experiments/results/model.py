"""What a run left behind, and what a comparison says of it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import msgspec

from unspin.errors import UnspinError

DEFAULT_RTOL = 1e-3
# A result that varies by itself may lie this many times the reference runs' range away from them.
SPREAD_FACTOR = 6

Verdict = Literal["identical", "rounding drift", "varies", "wrong"]
Cause = Literal["nan", "reference-nan", "number", "whole-number", "text", "digest", "order", "missing", "crash", "hang"]
# "log" and "log-end" hold noise such as timings; "unkept" is the digest of output that was too long to keep.
Kind = Literal["log", "log-end", "matches", "unkept", "text", "csv", "json", "npy", "npz", "safetensors", "opaque"]

_SEVERITY = ("identical", "rounding drift", "varies", "wrong")
_NAN_CAUSES = ("nan", "reference-nan")


class Part(msgspec.Struct, frozen=True):
    """One stream or file of a run's results."""

    name: str
    kind: Kind
    digest: str
    path: str = ""  # our own copy
    open_ended: bool = False  # it was cut at an arbitrary point, so only what all runs reached is compared


# Keyed so that the same result has the same key in every run.
Results = dict[str, Part]


@dataclass(frozen=True)
class Tolerance:
    """With neither given, the defaults also allow for the digits printed and for drift that grows step by step."""

    rtol: float | None = None
    atol: float | None = None

    def __post_init__(self) -> None:
        for name, value in (("--rtol", self.rtol), ("--atol", self.atol)):
            if value is not None and not 0 <= value < math.inf:
                raise UnspinError(f"{name} takes a finite number of 0 or more, not {value}")

    @property
    def is_explicit(self) -> bool:
        return self.rtol is not None or self.atol is not None

    def explicit_margin(self, expected: float) -> float:
        return (self.atol or 0) + (self.rtol or 0) * abs(expected)


class Difference(msgspec.Struct, frozen=True):
    where: str
    expected: str
    found: str


class Judgement(msgspec.Struct):
    verdict: Verdict = "identical"
    cause: Cause | None = None
    size: float | None = None  # the largest relative difference behind the verdict
    difference: Difference | None = None  # the first one behind the verdict
    values_compared: int = 0
    lines_compared: int = 0
    results_vary: bool = False  # the reference runs differ by more than rounding in something that is plainly a result
    unexplained_digest: Difference | None = None  # it changed, and no number shows by how much
    notes: list[str] = []

    @property
    def is_wrong(self) -> bool:
        return self.verdict == "wrong"

    @property
    def is_checked(self) -> bool:
        """Whether anything besides the exit status was left to compare."""
        return bool(self.values_compared or self.lines_compared)

    def add(self, verdict: Verdict, cause: Cause, difference: Difference, size: float | None = None) -> None:
        """Keeps the gravest verdict, with its first place and its largest size."""
        size = size if size is None or math.isfinite(size) else None
        if _rank(verdict, cause) > _rank(self.verdict, self.cause):
            self.verdict, self.cause, self.difference, self.size = verdict, cause, difference, size
        elif verdict == self.verdict and size is not None and self.cause not in _NAN_CAUSES:
            self.size = max(size, self.size or 0)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def gravest(judgements: Iterable[Judgement]) -> Judgement:
    return max(judgements, key=lambda each: (_SEVERITY.index(each.verdict), each.size or 0))


def _rank(verdict: Verdict, cause: Cause | None) -> tuple[int, int]:
    # A NaN explains more than the differences that lead up to it, and a number more than a digest.
    return _SEVERITY.index(verdict), 2 if cause in _NAN_CAUSES else 0 if cause == "digest" else 1


def relative_difference(expected: float, found: float) -> float:
    return abs(found - expected) / max(abs(expected), abs(found)) if found != expected else 0.0
