"""What a run left behind, and what a comparison says of it."""

import math
import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from unspin.errors import UnspinError

# The relative differences that are rounding with no further evidence. A double is often made from singles.
SINGLE_ROUNDING, DOUBLE_ROUNDING = 1e-5, 5e-7
# With evidence it may be this large. Only training makes more of it.
MOST_DRIFT = 1e-3
# Rounding moves one value by up to this multiple of what it moves the typical one, or of what another count does.
DRIFT_FACTOR, _COUNT_FACTOR = 100, 30
MANY_VALUES = 16
# Among this many values that drift, one may well lie so near zero that the same drift turns its sign.
CROWD = 1000
# From here on, single precision makes whole numbers of others.
WHOLE_IN_SINGLE = 2**22
# A result that varies by itself may lie this many times the reference runs' range away from them.
SPREAD_FACTOR = 6
# Single precision can leave this much where the true answer is zero.
NEAR_ZERO = 1e-4
_MOST_IGNORED = 50
# What follows this in a note may name the user's files.
PLACE_MARK = ", in "

Verdict = Literal["identical", "rounding drift", "varies", "wrong"]
Cause = Literal[
    "nan", "reference-nan", "number", "near-zero", "whole-number", "text", "digest", "order", "missing", "crash",
    "hang", "drift", "outlier", "timing",
]  # fmt: skip
# These count as wrong because nothing shows them to be harmless.
UNPROVEN_CAUSES = ("drift", "outlier", "timing")
Reason = Literal["varied", "order", "threads", "timing", "clock", "progress", "message", "tuned"]
# "log-end" is the end, and "unkept" the digest, of output that was too long to keep.
Kind = Literal[
    "log", "log-end", "matches", "unkept", "nans", "text", "csv", "json", "npy", "npz", "safetensors", "opaque"
]

_SEVERITY = ("identical", "rounding drift", "varies", "wrong")
_NAN_CAUSES = ("nan", "reference-nan")


class Part(msgspec.Struct, frozen=True):
    """One stream or file of a run's results."""

    name: str
    kind: Kind
    digest: str
    path: str = ""  # our own copy
    open_ended: bool = False  # it was cut at an arbitrary point, so only what all runs reached is compared
    encoding: str = "utf-8-sig"


# Keyed so that the same result has the same key in every run.
Results = dict[str, Part]


@dataclass(frozen=True)
class Tolerance:
    """With neither given, a difference has to be shown to be rounding."""

    rtol: float | None = None
    atol: float | None = None

    def __post_init__(self) -> None:
        for name, value in (("--rtol", self.rtol), ("--atol", self.atol)):
            if value is not None and not 0 <= value < math.inf:
                raise UnspinError(f"{name} takes a finite number of 0 or more, not {value}")

    @property
    def is_explicit(self) -> bool:
        return self.rtol is not None or self.atol is not None


@dataclass(frozen=True)
class Knowledge:
    """What is known of an experiment, besides its reference runs."""

    tolerance: Tolerance = Tolerance()
    tuned: tuple[re.Pattern[str], ...] = ()  # they match the figure being tuned, and echoes of parameters
    since: float = math.inf  # when its first run began, in seconds since 1970
    # Runs at other thread counts, each with the sizes that its pools had.
    witnesses: Sequence[tuple[Results, set[int]]] = ()


class Difference(msgspec.Struct, frozen=True):
    where: str
    expected: str
    found: str
    expected_span: tuple[int, int] | None = None  # where in the text the value is
    found_span: tuple[int, int] | None = None

    @property
    def values(self) -> tuple[str, str]:
        return self.expected[slice(*self.expected_span or (None,))], self.found[slice(*self.found_span or (None,))]


class Ignored(msgspec.Struct):
    reason: Reason
    where: str  # the first of them, as is the next
    example: str
    count: int = 0


class Judgement(msgspec.Struct):
    verdict: Verdict = "identical"
    cause: Cause | None = None
    size: float | None = None  # the largest relative difference behind the verdict
    difference: Difference | None = None  # the first one behind the verdict
    values_compared: int = 0
    lines_compared: int = 0
    results_vary: bool = False  # the reference runs differ in a number or a digest
    ignored: dict[str, Ignored] = {}
    notes: list[str] = []

    @property
    def is_wrong(self) -> bool:
        return self.verdict == "wrong"

    @property
    def is_unproven(self) -> bool:
        return self.is_wrong and self.cause in UNPROVEN_CAUSES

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

    def ignore(self, part: str, where: str, example: str, reason: Reason, label: str = "") -> None:
        """Keeps one entry for each label, and past a limit one for each reason."""
        if (key := f"{reason} {part} {label}") not in self.ignored and len(self.ignored) >= _MOST_IGNORED:
            key = reason
        if key not in self.ignored:
            self.ignored[key] = Ignored(
                reason, f"{part}, {where}" if where else part, re.split("[\r\b]", example.strip()[:80])[0]
            )
        self.ignored[key].count += 1

    def note(self, text: str, where: str = "") -> None:
        if (text := f"{text}{PLACE_MARK}{where}" if where else text) not in self.notes:
            self.notes.append(text)


def gravest(judgements: Iterable[Judgement]) -> Judgement:
    return max(judgements, key=lambda each: (_SEVERITY.index(each.verdict), each.size or 0))


def _rank(verdict: Verdict, cause: Cause | None) -> tuple[int, int]:
    # A NaN explains more than the differences that lead up to it, and those more than a digest or a residual.
    is_weak = cause in ("digest", "near-zero", *UNPROVEN_CAUSES)
    return _SEVERITY.index(verdict), 2 if cause in _NAN_CAUSES else int(not is_weak)


def is_scattered(expected: Sequence[float], moves: list[float]) -> bool:
    """Whether most values moved, and not all one way as a wrong factor or offset would move them."""
    outward = list(map(operator.mul, moves, expected))
    return 2 * moves.count(0) <= len(moves) and min(moves) < 0 < max(moves) and min(outward) < 0 < max(outward)


def is_witnessed(expected: float, found: float, others: Iterable[float]) -> bool:
    """Whether another thread count moves a value about as far, to a third place, as another order of summing does."""
    move = abs(found - expected)
    return any(
        other != found and move / _COUNT_FACTOR <= abs(other - expected) <= move * _COUNT_FACTOR for other in others
    )


def chance_repeats(near_repeats: int) -> int:
    """How many values may have repeated by chance, where so many like them agreed in some reference runs only."""
    return 3 * near_repeats if near_repeats >= 3 else 0
