"""Says whether a difference between two printed numbers is shown to be rounding."""

import statistics
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from unspin.experiments.results.lines import Line
from unspin.experiments.results.model import (
    CROWD,
    DRIFT_FACTOR,
    MANY_VALUES,
    MOST_DRIFT,
    SINGLE_ROUNDING,
    chance_repeats,
    is_scattered,
    is_witnessed,
)
from unspin.experiments.results.numbers import (
    FINE_DIGITS,
    exact,
    is_count,
    is_last_step,
    is_whole,
    may_be_single,
    plain_rounding,
    relative,
    step_of,
)
from unspin.experiments.results.tokens import Token

# Training feeds rounding back into itself, and one flipped ReLU turns 1e-7 into 1e-3 within an epoch. A fault such as
# skipped work shows from the first value, so later values of a series that began in agreement get more room.
_LATER_IN_SERIES = 0.005
_GROWN_DRIFT = 1e-5
_GROWTH, _LEAST_ROOM, _MOST_ROOM = 30, 0.02, 0.1
# Drift that has grown stays. A value that is this many times further off than its neighbours did not get there so.
_SPIKE = 1000
# Nor did one that is this many times further off than all before it, as rounding in double precision would have to.
_LEAP = 1e6
NEIGHBOURS = 3
# Other counts excuse no more than this in a lone result of double precision.
_MOST_IN_DOUBLE = 1e-4


class Crowd:
    """Values of one kind. Where most of them moved, and both ways, they show how large the rounding is."""

    def __init__(self, expected: Sequence[Token], found: Sequence[Token]) -> None:
        self._pairs = expected, found

    @cached_property
    def _measures(self) -> tuple[float, float, int]:
        tokens = (pair for pair in zip(*self._pairs, strict=False) if pair[0].is_finite and pair[1].is_finite)
        pairs = [(exact(one.text), exact(other.text)) for one, other in tokens if not is_whole(one.text)]
        values, moves = [float(one) for one, _ in pairs], [float(other - one) for one, other in pairs]
        if len(moves) < MANY_VALUES or not is_scattered(values, moves):
            return 0.0, 0.0, 0
        drift, typical = statistics.median(filter(None, map(abs, moves))), statistics.median(map(abs, values))
        return (drift, typical, len(moves)) if drift <= MOST_DRIFT * typical else (0.0, 0.0, 0)

    def explains(self, expected: Decimal, found: Decimal) -> bool:
        drift, typical, count = self._measures
        move, value = float(abs(found - expected)), float(abs(expected))
        if not count or (move >= value / 2 and count < CROWD):
            return False
        return move <= min(DRIFT_FACTOR * drift / typical, MOST_DRIFT) * max(value, typical)


class Field:
    """One place in a group of lines: the loss of every "epoch ..., loss ..." line is one field."""

    def __init__(self, references: list[list[Line]], found: list[Line], place: int) -> None:
        self._references, self._lines, self._place = references, found, place

    @cached_property
    def _rows(self) -> list[list[Token]]:
        return [[line.tokens[self._place] for line in lines] for lines in zip(*self._references, strict=False)]

    @cached_property
    def _found(self) -> list[Token]:
        return [line.tokens[self._place] for line in self._lines]

    @cached_property
    def varies(self) -> bool:
        return any(token.text != row[0].text for row in self._rows for token in row)

    @cached_property
    def widest_range(self) -> Decimal:
        rows = ([exact(token.text) for token in row] for row in self._rows if all(each.is_finite for each in row))
        return max((max(row) - min(row) for row in rows), default=Decimal(0))

    @cached_property
    def repeats_by_chance(self) -> bool:
        """Whether its values are so coarse, and vary so often, that those which agreed are no evidence."""
        rows = [{token.text for token in row} for row in self._rows]
        pairs = zip(rows, self._found, strict=False)
        surprises = sum(len(texts) == 1 and token.text not in texts for texts, token in pairs)
        return surprises <= chance_repeats(sum(1 < len(texts) < len(self._references) for texts in rows))

    @property
    def is_loss(self) -> bool:
        return "loss" in self._found[0].label.lower()

    @cached_property
    def has_fractions(self) -> bool:
        return any(row[0].is_finite and not is_count(row[0].text) for row in self._rows)

    @cached_property
    def is_reordered(self) -> bool:
        expected = (line.tokens[self._place].text for line in self._references[0])
        return sorted(token.text for token in self._found) == sorted(expected)

    @cached_property
    def crowd(self) -> Crowd:
        return Crowd([row[0] for row in self._rows], self._found)

    def drift_at(self, turns: range) -> float | None:
        """The largest relative difference in those of these rows that exist."""
        count = min(len(self._rows), len(self._found))
        pairs = ((self._rows[turn][0], self._found[turn]) for turn in turns if 0 <= turn < count)
        finite = (pair for pair in pairs if pair[0].is_finite and pair[1].is_finite)
        return max((relative(exact(one.text), exact(other.text)) for one, other in finite), default=None)


def are_counts(expected: str, found: str, field: Field, witnessed: Sequence[str]) -> bool:
    """A large decimal may be whole by chance, which its other values give away."""
    if is_whole(expected) and is_whole(found):
        return True
    return all(map(is_count, (expected, found, *witnessed))) and not field.has_fractions


class Context(NamedTuple):
    """Where a line stands."""

    line: Line
    turn: int  # among the lines of its group
    is_series: bool
    is_later_step: bool
    is_data: bool  # the rows of a data file need not follow from each other
    crowd: Crowd  # the line's own values


class Drift:
    """Remembers the drift of a run so far, which is the evidence that a later difference has grown from rounding."""

    def __init__(self) -> None:
        self._seen = 0.0
        self._at: Context | None = None
        self._last_step: Line | None = None
        self._line_drifted = False

    def begin_line(self, context: Context) -> None:
        if self._at and self._at.is_series and not self._at.is_data and "." in self._at.line.text:
            self._last_step = self._at.line
        self._at, self._line_drifted = context, False

    def note(self, found: str, size: float) -> None:
        self._line_drifted |= not is_whole(found)
        self._seen = max(self._seen, size * bool(self._at and self._at.is_series))

    def explains(self, expected: str, found: str, size: float, field: Field, witnessed: Sequence[str]) -> bool:
        """`witnessed` is what runs at other thread counts printed in its place."""
        at = self._at
        assert at
        if are_counts(expected, found, field, witnessed):
            return self._line_drifted and size <= self._room  # such as the right answers beside a loss
        rounding = plain_rounding(expected, found)
        if size <= rounding:
            return True
        if is_last_step(expected, found) and (size <= _MOST_ROOM or (at.is_later_step and size < 1 / 2)):
            return True
        if any(crowd.explains(exact(expected), exact(found)) for crowd in (field.crowd, at.crowd)):
            return True
        if self._has_grown(at, min(expected, found, key=step_of), size, field):
            return True
        is_coarse = rounding == SINGLE_ROUNDING or at.is_series or self._last_step
        others = [float(exact(text)) for text in witnessed]
        most = MOST_DRIFT if is_coarse else _MOST_IN_DOUBLE
        return size <= most and is_witnessed(float(exact(expected)), float(exact(found)), others)

    @property
    def _room(self) -> float:
        return min(max(_GROWTH * self._seen, _LEAST_ROOM), _MOST_ROOM) * (self._seen >= _GROWN_DRIFT)

    def _has_grown(self, at: Context, finer: str, size: float, field: Field) -> bool:
        before = field.drift_at(range(at.turn - NEIGHBOURS, at.turn))
        after = field.drift_at(range(at.turn + 1, at.turn + 1 + NEIGHBOURS))
        nearby = max(before or 0, after or 0)
        if after is not None and 0 < nearby < size / _SPIKE:
            return False
        if size <= self._room:
            return True
        if at.is_data:
            return bool(self._seen) and size <= min(MOST_DRIFT, DRIFT_FACTOR * nearby)
        most = _LATER_IN_SERIES if at.is_later_step else MOST_DRIFT
        hidden = _GROWTH * self._hidden(at, finer)
        if after == 0 and field.is_loss:  # one answer can tip an accuracy by itself, but a loss moves with the weights
            hidden /= 10
        elif not (at.is_series or may_be_single(finer)):
            hidden = min(hidden, _MOST_IN_DOUBLE)
        return size <= min(most, max(_LEAP * self._seen, hidden))

    def _hidden(self, at: Context, finer: str) -> float:
        """The drift that the printed digits of the steps so far may have hidden."""
        earlier = self._last_step.tokens if self._last_step else ()
        texts = [finer] if at.turn else [token.text for token in earlier if token.is_finite and "." in token.text]
        steps = (float(step_of(text) / abs(exact(text))) for text in texts if exact(text))
        return min((step for step in steps if at.turn or step <= 10 ** (1 - FINE_DIGITS)), default=0.0)
