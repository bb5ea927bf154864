"""Judges one printed value against the same value of the reference runs."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from unspin.experiments.results.drift import Drift, Field, are_counts
from unspin.experiments.results.model import (
    MOST_DRIFT,
    NEAR_ZERO,
    SINGLE_ROUNDING,
    SPREAD_FACTOR,
    Cause,
    Tolerance,
    Verdict,
)
from unspin.experiments.results.numbers import exact, is_whole, margin, relative, step_of
from unspin.experiments.results.timings import Pace, reading_of
from unspin.experiments.results.tokens import Token

# Sums in a racing order scatter by less than this, and timings by more.
_JITTER = Decimal("2e-5")
# A few reference runs can lie close together by chance, so a random result always gets this relative margin.
_RANDOM_MARGIN = Decimal("0.1")
# A value that scatters by less than this is an estimate of something. Few timings scatter by less than the second.
_NARROW, _PRECISE = Decimal("0.03"), Decimal("0.005")
# A name can only add a check, on a value that varies or is NaN in every run. It never excuses one.
_RESULT_NAME = re.compile(
    r"(?<![a-z])(?:loss|acc(?:uracy)?|err(?:or)?|score|(?:check)?sum|result|answer|ppl|perplexity|auc|f1|precision|"
    r"recall|reward|r?mse|mae|norm|residual|energy|objective)\W*$",
    re.IGNORECASE,
)
# These matter only for a value that varies anyway.
_MEASUREMENT_NAME = re.compile(r"(?i)(?:time|elapsed|took|wall|duration|latency|\b(?:pid|process|port|rss|memory))\W*$")
_RESOURCE = re.compile(r"(?i)(?<![a-z])(?:[kmg]i?b|bytes|mem\w*|rss|cpu\w*|speed\w*|throughput|time\w*)(?![a-z])")


class Finding(NamedTuple):
    verdict: Verdict
    cause: Cause
    size: float | None = None


def names_result(token: Token) -> bool:
    return bool(_RESULT_NAME.search(token.label))


def may_be_result(token: Token) -> bool:
    return token.kind in ("number", "digest") and not _MEASUREMENT_NAME.search(token.label)


class ValueJudge:
    """With no `pace`, whatever may be a timing is taken for one."""

    def __init__(self, tolerance: Tolerance, pace: Pace | None) -> None:
        self._tolerance, self._pace = tolerance, pace
        self.drift = Drift()

    def is_timing(self, expected: list[Token], found: Token, field: Field) -> bool:
        """Of a duration or a rate: whether the run measured it."""
        if found.text == expected[0].text or field.varies or not self._pace:
            return True
        return self._pace.explains_steady(expected[0], found)

    def judge_quantity(self, expected: Token, found: Token, field: Field) -> Finding:
        """Of a duration or a rate that is no timing."""
        before, after = reading_of(expected), reading_of(found)
        assert before and after
        texts = [f"{each.value:.{max(0, -Decimal(f'{each.step:g}').adjusted())}f}" for each in (before, after)]
        size = relative(*map(exact, texts))
        is_rounding = before.step == after.step and self._is_rounding(texts[0], texts[1], size, field, ())
        return Finding("rounding drift", "number", size) if is_rounding else Finding("wrong", "timing", size)

    def judge(
        self, expected: list[Token], found: Token, line: str, field: Field, is_named: bool, witnessed: Sequence[str]
    ) -> Finding | None:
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
        size = relative(exact(farthest), value)
        known = [exact(token.text) for token in expected]
        width, move = max(known) - min(known), abs(value - exact(nearest))
        # Sums in a racing order are held to what any other rounding is.
        is_tight = 0 < width <= _JITTER * abs(known[0])
        is_jitter = is_tight and not is_whole(nearest)
        if is_jitter and move <= SPREAD_FACTOR * width:
            return Finding("varies", "number", size)
        if varies and not is_jitter:
            least = 0 if self._tolerance.is_explicit else _RANDOM_MARGIN * abs(exact(nearest))
            is_near = move <= max(margin(nearest, self._tolerance), SPREAD_FACTOR * field.widest_range, least)
            if is_tight:  # a large count that lost a few
                is_near = move <= max(margin(nearest, self._tolerance), SPREAD_FACTOR * width)
            elif not (is_named or names_result(found)):
                is_outlier = not is_near and self._is_estimate(known, found, line)
                return Finding("wrong", "outlier", size) if is_outlier else None
            return Finding("varies" if is_near else "wrong", "number", size)
        if self._is_rounding(nearest, found.text, size, field, witnessed):
            self.drift.note(found.text, size)
            return Finding("varies" if varies else "rounding drift", "number", size)
        may_round = size <= SINGLE_ROUNDING and not is_whole(found.text)  # other counts can tell
        if field.is_reordered or (are_counts(nearest, found.text, field, witnessed) and not may_round):
            return Finding("wrong", "order" if field.is_reordered else "whole-number", size)
        if size <= MOST_DRIFT and not self._tolerance.is_explicit:
            self.drift.note(found.text, size)  # so that what grew from it does not hide it
            return Finding("wrong", "drift", size)
        return Finding("wrong", "near-zero" if max(abs(value), abs(exact(nearest))) <= NEAR_ZERO else "number", size)

    def _is_estimate(self, known: list[Decimal], found: Token, line: str) -> bool:
        """Whether a value that varies is so steady as to be a result, and does not follow the time of the run."""
        scatter = max(max(known) - min(known), step_of(found.text)) / (abs(known[0]) or Decimal("1e-300"))
        is_serial = is_whole(found.text) and known == sorted(known)  # such as a process's id
        is_measurement = not may_be_result(found) or _RESOURCE.search(f"{found.label} {line[found.end :][:4]}")
        if scatter > _NARROW or is_serial or is_measurement or not self._pace:
            return False
        return not self._pace.explains_bare(float(known[0]), float(exact(found.text)), scatter <= _PRECISE)

    def _is_rounding(self, expected: str, found: str, size: float, field: Field, witnessed: Sequence[str]) -> bool:
        if self._tolerance.is_explicit:
            return abs(exact(expected) - exact(found)) <= margin(expected, self._tolerance)
        return self.drift.explains(expected, found, size, field, witnessed)
