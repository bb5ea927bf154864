"""Judges one run's lines against those of the reference runs."""

import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

from unspin.experiments.results import alignment, noise, numbers
from unspin.experiments.results.lines import SLOT, Line, LineReader
from unspin.experiments.results.model import (
    SPREAD_FACTOR,
    Cause,
    Difference,
    Judgement,
    Part,
    Tolerance,
    Verdict,
    relative_difference,
)

_LOGS = ("log", "log-end", "text")
# Training feeds rounding back into itself, and one flipped ReLU turns 1e-7 into 1e-3 within an epoch. A fault such as
# skipped work shows from the first value, so later values of a series that began in agreement get more room.
_LATER_IN_SERIES = 0.005
_AFTER_DRIFT = 0.02
_GROWTH = 30
_GROWTH_CAP = 0.1
# A few reference runs can lie close together by chance, so a random result always gets this relative margin.
_RANDOM_MARGIN = 0.1
_SHOWN_CHARACTERS = 160
# A line's shape and the place of a value in it: the loss of every "epoch ..., loss ..." line is one field.
Field = tuple[str, int]


@dataclass
class Spread:
    widest: float = 0.0
    beyond_rounding: bool = False
    whole: bool = True


class Variation:
    """What varies anyway, learned from the reference runs."""

    def __init__(self, references: list[list[Line]], tolerance: Tolerance, all_are_results: bool) -> None:
        self._all_are_results = all_are_results
        self._labels: dict[str, list[bool]] = {}
        self.groups = [alignment.by_shape(lines) for lines in references]
        self.spreads: dict[Field, Spread] = {}
        self.unsteady_shapes: set[str] = set()
        for shape in {shape for group in self.groups for shape in group}:
            runs = [group.get(shape, []) for group in self.groups]
            if len(set(map(len, runs))) > 1:
                self.unsteady_shapes.add(shape)
            for lines in zip(*filter(None, runs), strict=False):
                if any(line.values != lines[0].values for line in lines):
                    self._learn(shape, lines, tolerance)
        loose = {field: spread for field, spread in self.spreads.items() if spread.beyond_rounding}
        # As in unseeded training, where even what agrees so far may do so by chance.
        self.is_random = any(self.is_result(field) and not spread.whole for field, spread in loose.items())
        self.results_vary = any(self.is_result(field) or spread.whole for field, spread in loose.items())

    def is_result(self, field: Field) -> bool:
        """A value that varies and has no name, such as a bare timing, cannot be told from noise."""
        shape, place = field
        if not self._all_are_results and shape not in self._labels:
            self._labels[shape] = [noise.names_result(label[-32:]) for label in shape.split(SLOT)]
        return self._all_are_results or self._labels[shape][place]

    def _learn(self, shape: str, lines: tuple[Line, ...], tolerance: Tolerance) -> None:
        for place, texts in enumerate(zip(*(line.values for line in lines), strict=True)):
            if len(set(texts)) == 1:
                continue
            spread = self.spreads.setdefault((shape, place), Spread())
            finite = sorted((text for text in texts if numbers.is_finite(numbers.parse(text))), key=numbers.exact)
            if len(finite) < len(texts):
                spread.beyond_rounding, spread.whole = True, False
                continue
            width = float(numbers.exact(finite[-1]) - numbers.exact(finite[0]))
            whole = all(map(numbers.is_whole, finite))
            spread.widest = max(spread.widest, width)
            spread.whole &= whole
            spread.beyond_rounding |= whole or width > numbers.rounding_margin(finite[0], finite[-1], tolerance)


class TextComparison:
    def __init__(self, reader: LineReader, tolerance: Tolerance, judgement: Judgement) -> None:
        self._reader, self._tolerance, self._judgement = reader, tolerance, judgement
        self._drift_steps = 0
        self._largest_drift = 0.0
        self._decimals_compared = 0
        self._changed_digest: Difference | None = None

    def compare(self, references: Sequence[Part], candidate: Part) -> None:
        self._part = candidate
        distinct = list({part.digest: part for part in references}.values())
        same = [part.digest for part in distinct] == [candidate.digest]
        parts = [candidate] if same else [*distinct, candidate]
        windows = alignment.windows([self._reader.read(part) for part in parts], [part.open_ended for part in parts])
        # With equal bytes, the start is enough to tell whether there is anything to compare.
        for *expected, found in islice(windows, 1 if same else None):
            self._compare_window(expected or [found], found)

    def finish(self) -> None:
        """A digest tells nothing of size, so the numbers printed with it decide whether it is rounding."""
        if self._changed_digest:
            self._judgement.unexplained_digest = None if self._drift_steps else self._changed_digest
            is_rounding = self._decimals_compared and not self._tolerance.is_explicit
            self._judgement.add("rounding drift" if is_rounding else "wrong", "digest", self._changed_digest)

    def _compare_window(self, references: list[list[Line]], found: list[Line]) -> None:
        is_log = self._part.kind in _LOGS
        order_varies = any(alignment.is_reordered(references[0], lines) for lines in references[1:])
        if order_varies or alignment.is_reordered(references[0], found):
            is_harmless = order_varies or self._part.kind in ("log", "log-end", "matches")
            for one, other in zip(references[0], found, strict=False):
                if (one.shape, one.values) != (other.shape, other.values):
                    self._add("varies" if is_harmless else "wrong", "order", one, other)
                    break
            *references, found = map(alignment.in_fixed_order, (*references, found))
        elif is_log:
            alignment.mask_varying_words(references, found)
        self._variation = variation = Variation(references, self._tolerance, all_are_results=not is_log)
        self._judgement.results_vary |= variation.results_vary
        seen: Counter[str] = Counter()
        for index, line in enumerate(found):
            self._turn = turn = seen[line.shape]
            seen[line.shape] += 1
            if peers := [
                group[line.shape][turn] for group in variation.groups if len(group.get(line.shape, ())) > turn
            ]:
                self._compare_line(peers, line)
            else:
                self._unexpected(references, index, line)
        for shape, lines in variation.groups[0].items():
            if len(lines) > seen[shape]:
                is_optional = shape in variation.unsteady_shapes or variation.is_random
                self._add("varies" if is_optional else "wrong", "text", lines[seen[shape]], None)
        if self._part.kind in ("log", "text", "matches"):
            self._look_for_divergence(found)

    def _unexpected(self, references: list[list[Line]], index: int, line: Line) -> None:
        instead = references[0][index] if index < len(references[0]) else None
        variation = self._variation
        if _has_nan([line]) and not any(map(_has_nan, references)):
            self._add("wrong", "nan", instead, line)
        else:
            self._add("varies" if variation.unsteady_shapes or variation.is_random else "wrong", "text", instead, line)

    def _look_for_divergence(self, lines: list[Line]) -> None:
        """A result that ends as NaN is wrong even if the reference runs end so too."""
        last_finite: dict[Field, Line] = {}
        became_nan: dict[Field, Line] = {}
        for line in lines if _has_nan(lines) else ():
            for place, text in enumerate(line.values):
                if numbers.is_nan(text):
                    became_nan.setdefault((line.shape, place), line)
                else:
                    last_finite[line.shape, place] = line
                    became_nan.pop((line.shape, place), None)
        variation = self._variation
        for field, line in became_nan.items():
            is_result = variation.is_result(field) and (field in last_finite or variation.is_random)
            if is_result or field in variation.spreads:
                self._judgement.add(
                    "wrong", "nan", Difference(self._where(line), "a number", line.text[:_SHOWN_CHARACTERS])
                )
            else:
                self._judgement.note(f"{self._where(line)} holds NaN")

    def _compare_line(self, peers: list[Line], line: Line) -> None:
        if not line.values and noise.MASK not in line.shape and line.shape not in self._variation.unsteady_shapes:
            self._judgement.lines_compared += 1
        for place, text in enumerate(line.values):
            field = (line.shape, place)
            spread = self._variation.spreads.get(field)
            if not (spread and spread.beyond_rounding) or (
                self._variation.is_result(field) and numbers.parse(text) is not None
            ):
                self._judgement.values_compared += 1
                self._decimals_compared += "." in text
            expected = [peer.values[place] for peer in peers]
            if expected.count(text) < len(expected) and (finding := self._compare_value(field, expected, text)):
                verdict, cause, size = finding
                peer = next(peer for peer in peers if peer.values[place] != text)
                if cause == "digest":
                    self._changed_digest = self._changed_digest or self._difference(peer, line)
                else:
                    self._add(verdict, cause, peer, line, size)

    def _compare_value(
        self, field: Field, expected: list[str], found: str
    ) -> tuple[Verdict, Cause, float | None] | None:
        spread = self._variation.spreads.get(field)
        value, known = numbers.parse(found), [numbers.parse(text) for text in expected]
        if value is None or None in known:
            if spread or self._variation.is_random:
                return "varies", "text", None
            return "wrong", "digest" if numbers.is_digest(found) and numbers.is_digest(expected[0]) else "text", None
        if not all(map(numbers.is_finite, (value, *known))):
            if numbers.is_finite(value):
                return "wrong", "reference-nan", None
            return None if all(repr(other) == repr(value) for other in known) else ("wrong", "nan", None)
        exact = numbers.exact(found)
        nearest, *_, farthest = sorted(expected * 2, key=lambda text: abs(numbers.exact(text) - exact))
        if numbers.exact(farthest) == exact:
            return None
        size = relative_difference(float(numbers.exact(farthest)), value)
        return *self._judge_distance(field, spread, nearest, found, size), size

    def _judge_distance(
        self, field: Field, spread: Spread | None, nearest: str, found: str, size: float
    ) -> tuple[Verdict, Cause]:
        distance = float(abs(numbers.exact(nearest) - numbers.exact(found)))
        margin = numbers.rounding_margin(nearest, found, self._tolerance)
        is_explicit, is_result = self._tolerance.is_explicit, self._variation.is_result(field)
        if spread and spread.beyond_rounding and not is_result:
            return "varies", "number"
        if spread or (self._variation.is_random and is_result and not is_explicit):
            margin = max(margin, SPREAD_FACTOR * spread.widest if spread else 0)
            if (not spread or spread.beyond_rounding) and not is_explicit:
                margin = max(margin, _RANDOM_MARGIN * abs(float(numbers.exact(nearest))))
            return "varies" if distance <= margin else "wrong", "number"
        # Whole numbers are not rounded, but a count of right answers does follow weights that have drifted.
        if numbers.is_whole(nearest) and numbers.is_whole(found) and not (is_explicit or self._drift_steps):
            return "wrong", "whole-number"
        if distance > margin and size > self._room_to_grow():
            return "wrong", "number"
        self._drift_steps += 1
        self._largest_drift = max(self._largest_drift, size if size <= _GROWTH_CAP else 0)
        return "rounding drift", "number"

    def _room_to_grow(self) -> float:
        if self._tolerance.is_explicit:
            return 0
        if self._drift_steps:
            return min(max(_GROWTH * self._largest_drift, _AFTER_DRIFT), _GROWTH_CAP)
        # The rows of a data file need not follow from each other.
        return _LATER_IN_SERIES if self._turn and self._part.kind not in ("csv", "json") else 0

    def _add(
        self, verdict: Verdict, cause: Cause, expected: Line | None, found: Line | None, size: float | None = None
    ) -> None:
        known = self._judgement
        is_repeat = known.difference and (known.verdict, known.cause) == (verdict, cause)
        known.add(verdict, cause, (is_repeat and known.difference) or self._difference(expected, found), size)

    def _where(self, line: Line | None) -> str:
        return f"{self._part.name}, {line.where}" if line else self._part.name

    def _difference(self, expected: Line | None, found: Line | None) -> Difference:
        texts = [line.text if line else "(nothing)" for line in (expected, found)]
        start = 0
        if max(map(len, texts)) > _SHOWN_CHARACTERS:
            agreeing = sum(1 for _ in takewhile(bool, map(operator.eq, *texts)))
            start = max(0, agreeing - _SHOWN_CHARACTERS // 2)
        return Difference(self._where(found or expected), *(text[start : start + _SHOWN_CHARACTERS] for text in texts))


def _has_nan(lines: list[Line]) -> bool:
    return any(numbers.is_nan(text) for line in lines for text in line.values)
