"""Tells a measured duration or rate from a result that merely has such a unit, by the time that the runs took."""

import math
import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from unspin.experiments.results.numbers import exact, step_of
from unspin.experiments.results.tokens import Token

_AMOUNT = re.compile(r"(\d+(?:[,_]\d{3}(?!\d))*(?:[.,]\d+)?(?:e[-+]?\d+)?)\s?(\D*)", re.IGNORECASE)
_SECONDS_IN = {"n": 1e-9, "u": 1e-6, "μ": 1e-6, "micro": 1e-6, "ms": 1e-3, "milli": 1e-3, "m": 60.0, "h": 3600.0}
_UNIT = re.compile(
    r"(?<![^\W_])(?:(n|u|μ|micro|ms|milli)(?:ano)?s?(?:ec(?:ond)?s?)?|(m|h)(?:in\w*|(?:ou)?rs?)?)(?![^\W_])"
)
_RATE = re.compile(r"(?:/ ?|per[ _])(?:[mnuμ]?s|m?sec\w*|min\w*|h|(?:hou|h)rs?)(?![^\W_])|flop|(?<![a-z])[fqr]ps")
_ESTIMATE = re.compile(r"(?i)(?<![a-z])(?:eta|remaining|left)\W*$")
# These need not move with the time of the run.
_OTHER_CLOCK = re.compile(r"(?i)(?<![a-z])(?:eta|remaining|left|cpu|user|sys(?:tem)?)(?![a-z])")
# Less than this is the noise of starting a process.
_LEAST_SECONDS, _LEAST_PART = 0.02, 0.05
# A clock that ticks this seldom in a run may well show the same figure again and again.
_FEW_TICKS = 500


class Reading(NamedTuple):
    value: float  # in seconds, unless it is a rate
    step: float  # of its last digit
    is_rate: bool


def reading_of(token: Token) -> Reading | None:
    if re.fullmatch(r"\d+(?::\d\d){1,2}(?:\.\d+)?", token.text):
        parts = token.text.split(":")[::-1]
        return Reading(sum(float(part) * 60**at for at, part in enumerate(parts)), float(step_of(parts[0])), False)
    if ":" in token.text or not (amounts := _AMOUNT.findall(token.text)):
        return None
    total = step = 0.0
    for amount, own_unit in amounts:
        unit = (own_unit or token.label).casefold()
        digits = re.sub(r"[,_](?=\d{3}(?!\d))", "", amount)
        if is_rate := bool(_RATE.search(unit)):
            scale = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}.get(own_unit[:1], 1.0)
        else:
            names = [short or long for short, long in _UNIT.findall(unit)]
            scale = _SECONDS_IN[names[-1]] if names else 1.0
        total, step = total + float(exact(digits)) * scale, float(step_of(digits)) * scale
    return Reading(total, step, is_rate)


class Pace(NamedTuple):
    """The seconds that the reference runs took, and the run that is judged."""

    references: Sequence[float]
    found: float
    longest: float  # that any clock of these runs can have shown, CPU time included

    def explains_steady(self, expected: Token, found: Token) -> bool:
        """Of a figure with a unit, which was the same in every reference run. The finer it is, the less likely that."""
        before, after = reading_of(expected), reading_of(found)
        if len(self.references) < 2 or before is None or after is None:
            return True
        moved, ticks = after.value - before.value, before.value / (before.step or math.inf)
        is_tipped = abs(moved) <= 1.01 * before.step
        if before.is_rate:
            is_coarse = ticks < 100 and self._clear_change * moved < 0
            return (is_tipped and ticks < 1000) or is_coarse or self._has_ratio(after.value, before.value)
        if max(before.value, after.value) - before.step > self.longest and not _ESTIMATE.search(found.label):
            return False
        if is_tipped or self._has_difference(moved) or self._has_ratio(before.value, after.value):
            return True
        # What the clock gained or lost has to show in the run's time, unless that is too noisy to show it.
        unseen = abs(moved) - before.step - self._noise
        is_followed = self._clear_change * moved > 0 and unseen <= 2 * abs(self._clear_change)
        if ticks < 10:
            return is_followed or unseen <= 0 or bool(_OTHER_CLOCK.search(found.label))
        if ticks < 100:
            is_slow_clock = before.step * _FEW_TICKS >= self.found
            return is_followed or (is_slow_clock and unseen <= 0 and not self._clear_change)
        return abs(moved) <= 0.1 * before.value and before.value >= 0.1 * self.found

    def explains_bare(self, before: float, after: float, is_precise: bool) -> bool:
        """Of a figure that varies and has no unit. A precise one scatters less than most timings do."""
        fits = min(before, after) > 0 and max(before, after) <= self.longest
        for unit in (1, 1e-3):
            if max(before, after) * unit <= self.longest and self._has_difference((after - before) * unit):
                return True
        if is_precise:
            return fits and self._has_ratio(before, after)
        return fits or self._has_ratio(before, after) or self._has_ratio(after, before)

    @property
    def _change(self) -> float:
        usual = statistics.median(self.references)
        return (self.found - usual) * (abs(self.found - usual) > max(_LEAST_SECONDS, _LEAST_PART * usual))

    @property
    def _noise(self) -> float:
        return max(_LEAST_SECONDS, _LEAST_PART * self.found, max(self.references) - min(self.references))

    @property
    def _clear_change(self) -> float:
        return self._change * (not min(self.references) <= self.found <= max(self.references))

    def _has_difference(self, moved: float) -> bool:
        return bool(self._change) and 0.5 <= moved / self._change <= 2

    def _has_ratio(self, before: float, after: float) -> bool:
        """Start-up dilutes the ratio of whole runs."""
        usual = statistics.median(self.references)
        if not self._clear_change or min(before, after, usual, self.found) <= 0:
            return False
        return 0.7 <= math.log(after / before) / math.log(self.found / usual) <= 3
