"""Judges one printed value against the same value of the reference runs."""

import re
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from unspin.experiments.results.alignment import column
from unspin.experiments.results.lines import Line
from unspin.experiments.results.model import NEAR_ZERO, SPREAD_FACTOR, Cause, Tolerance, Verdict, chance_repeats
from unspin.experiments.results.numbers import exact, is_last_step, is_whole, margin
from unspin.experiments.results.tokens import Token

# Training feeds rounding back into itself, and one flipped ReLU turns 1e-7 into 1e-3 within an epoch. A fault such as
# skipped work shows from the first value, so later values of a series that began in agreement get more room.
_LATER_IN_SERIES = 0.005
_GROWN_DRIFT = 1e-5
_GROWTH, _LEAST_ROOM, _MOST_ROOM = 30, 0.02, 0.1
# Sums in a racing order scatter by less than this, and timings by more.
_JITTER = Decimal("2e-5")
# A few reference runs can lie close together by chance, so a random result always gets this relative margin.
_RANDOM_MARGIN = Decimal("0.1")
# A name can only add a check, on a value that varies or is NaN in every run. It never excuses one.
_RESULT_NAME = re.compile(
    r"(?<![a-z])(?:loss|acc(?:uracy)?|err(?:or)?|score|(?:check)?sum|result|answer|ppl|perplexity|auc|f1|precision|"
    r"recall|reward|r?mse|mae|norm|residual|energy|objective)\W*$",
    re.IGNORECASE,
)
# A value that varied is ignored under any name. These only keep the report from saying that results vary.
_MEASUREMENT_NAME = re.compile(r"(?i)(?:time|elapsed|took|wall|duration|latency|\b(?:pid|process|port|rss|memory))\W*$")


class Finding(NamedTuple):
    verdict: Verdict
    cause: Cause
    size: float | None = None


def names_result(token: Token) -> bool:
    return bool(_RESULT_NAME.search(token.label))


def may_be_result(token: Token) -> bool:
    return token.kind in ("number", "digest") and not _MEASUREMENT_NAME.search(token.label)


class Field:
    """One place in a group of lines: the loss of every "epoch ..., loss ..." line is one field."""

    def __init__(self, references: list[list[Line]], found: list[Line], place: int) -> None:
        self._references, self._found, self._place = references, found, place

    @cached_property
    def _rows(self) -> list[list[Token]]:
        return [[line.tokens[self._place] for line in lines] for lines in zip(*self._references, strict=False)]

    @cached_property
    def widest_range(self) -> Decimal:
        rows = ([exact(token.text) for token in row] for row in self._rows if all(each.is_finite for each in row))
        return max((max(row) - min(row) for row in rows), default=Decimal(0))

    @cached_property
    def repeats_by_chance(self) -> bool:
        """Whether its values are so coarse, and vary so often, that those which agreed are no evidence."""
        rows = [{token.text for token in row} for row in self._rows]
        found = column(self._found, self._place)
        surprises = sum(len(texts) == 1 and text not in texts for texts, text in zip(rows, found, strict=False))
        return surprises <= chance_repeats(sum(1 < len(texts) < len(self._references) for texts in rows))

    @cached_property
    def is_reordered(self) -> bool:
        return sorted(column(self._found, self._place)) == sorted(column(self._references[0], self._place))


class ValueJudge:
    """Remembers the drift of a run so far, which is the evidence that a later difference has grown from rounding."""

    def __init__(self, tolerance: Tolerance) -> None:
        self._tolerance = tolerance
        self._series_drift = 0.0

    def begin_line(self, is_series: bool, is_later_step: bool) -> None:
        self._is_series, self._is_later_step, self._line_drifted = is_series, is_later_step, False

    def judge(self, expected: list[Token], found: Token, field: Field, is_named: bool) -> Finding | None:
        """For a value that some reference run printed otherwise. None where it varies there, and nothing bounds it."""
        tokens, texts = (found, *expected), {token.text for token in expected}
        varies = len(texts) > 1 or field.repeats_by_chance
        if any(token.kind != "number" for token in tokens):
            if varies:
                return None
            cause: Cause = "digest" if found.kind == "digest" else "nan" if found.is_nan else "text"
            return Finding("wrong", "order" if field.is_reordered else cause)
        if not all(token.is_finite for token in tokens):
            is_same = len({repr(float(exact(token.text))) for token in tokens}) == 1
            return Finding("identical" if is_same else "wrong", "reference-nan" if found.is_finite else "nan")
        value = exact(found.text)
        nearest, *_, farthest = sorted([*texts] * 2, key=lambda text: abs(exact(text) - value))
        if exact(farthest) == value:
            return Finding("identical", "number")
        size = float(abs(exact(farthest) - value) / max(abs(exact(farthest)), abs(value)))
        if varies:
            return self._within_scatter(sorted(map(exact, texts)), nearest, found, field, is_named, size)
        if self._is_rounding(nearest, found.text, size):
            self._line_drifted |= not is_whole(found.text)
            self._series_drift = max(self._series_drift, size * self._is_series)
            return Finding("rounding drift", "number", size)
        if field.is_reordered or (is_whole(nearest) and is_whole(found.text)):
            return Finding("wrong", "order" if field.is_reordered else "whole-number", size)
        return Finding("wrong", "near-zero" if max(abs(value), abs(exact(nearest))) <= NEAR_ZERO else "number", size)

    def _within_scatter(
        self, known: list[Decimal], nearest: str, found: Token, field: Field, is_named: bool, size: float
    ) -> Finding | None:
        allowed, width = margin(nearest, self._tolerance), known[-1] - known[0]
        if 0 < width <= _JITTER * abs(known[0]):
            allowed = max(allowed, SPREAD_FACTOR * width)
        elif is_named or names_result(found):
            least = 0 if self._tolerance.is_explicit else _RANDOM_MARGIN * abs(exact(nearest))
            allowed = max(allowed, SPREAD_FACTOR * field.widest_range, Decimal(least))
        else:
            return None
        return Finding("varies" if abs(exact(found.text) - exact(nearest)) <= allowed else "wrong", "number", size)

    def _is_rounding(self, expected: str, found: str, size: float) -> bool:
        is_close = abs(exact(expected) - exact(found)) <= margin(expected, self._tolerance)
        if self._tolerance.is_explicit:
            return is_close
        has_grown = self._series_drift >= _GROWN_DRIFT
        room = min(max(_GROWTH * self._series_drift, _LEAST_ROOM), _MOST_ROOM) * has_grown
        if is_whole(expected) and is_whole(found):
            return self._line_drifted and size <= room  # such as the right answers beside a loss
        if is_last_step(expected, found) and (size <= _MOST_ROOM or (self._is_later_step and size < 1 / 2)):
            return True
        return is_close or size <= max(room, _LATER_IN_SERIES * self._is_later_step)
