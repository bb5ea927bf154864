"""Thins out long output before it is judged, which costs a hundred times more for each line.

A line that is the same in every run goes. Of lines that differ only in their numbers, those stay that are furthest off
in some column: where these pass, so would the rest.
"""

import contextlib
import gc
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import tee, zip_longest

from unspin.experiments.results.drift import NEIGHBOURS
from unspin.experiments.results.lines import Text
from unspin.experiments.results.model import CROWD, chance_repeats

# Shorter output is judged whole.
LONG_BYTES = 256 << 10
_HEAD_CHARACTERS = 128 << 10
_CHUNK_CHARACTERS = 1 << 20
_MOST_WORDINGS = 200
_MOST_COLUMNS = 32
_MOST_EXTREMES = 8
_NUMBER = re.compile(r"((?<![\w.])-?\d+(?:\.\d*)?(?:[eE][-+]?\d{1,3})?)", re.ASCII)
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")

_Row = tuple[Text | None, ...]  # a line of every run
_Move = tuple[float, float, int]  # absolute, relative, and the row


class Screen:
    """The first of `runs` is judged against the next `references`. Any others only keep in step with them."""

    def __init__(self, runs: Sequence[Iterator[Text]], references: int, is_csv: bool) -> None:
        self._compared, self._is_csv = 1 + references, is_csv
        self._is_in_quotes = self._has_decimal_commas = False
        self.skipped = 0
        copies = tee(self._rows(runs), len(runs))
        self.runs = [_texts_at(rows, index) for index, rows in enumerate(copies)]

    def _rows(self, runs: Sequence[Iterator[Text]]) -> Iterator[_Row]:
        rows = zip_longest(*runs)
        # The start shows how each column usually behaves.
        head = _take(rows, _HEAD_CHARACTERS, 2 * CROWD)
        texts = [row[0][1] for row in head if row[0]]
        self._has_decimal_commas = self._is_csv and all(";" in text for text in texts[-3:])
        self._is_in_quotes = self._is_csv and sum(text.count('"') for text in texts) % 2 == 1
        yield from head
        while chunk := _take(rows, _CHUNK_CHARACTERS, _CHUNK_CHARACTERS):
            with _without_collection():
                kept = self._kept(chunk)
            self.skipped += len(chunk) - len(kept)
            yield from (chunk[index] for index in kept)

    def _kept(self, chunk: list[_Row]) -> list[int]:
        kept, quoted = {len(chunk) - 1}, set()
        groups: dict[object, list[tuple[int, list[list[str]]]]] = defaultdict(list)
        for index, row in enumerate(chunk):
            texts = [text[1] for text in row[: self._compared] if text]
            if self._is_csv and texts and (texts[0].count('"') % 2 or self._is_in_quotes):
                self._is_in_quotes ^= texts[0].count('"') % 2 == 1
                quoted.add(index)
            if len(texts) < self._compared:
                kept.add(index)
            elif texts.count(texts[0]) < len(texts):
                if self._has_decimal_commas:
                    texts = [_DECIMAL_COMMA.sub(".", text.replace(".", "'")) for text in texts]
                parts = list(map(_NUMBER.split, texts))
                wording = parts[0][::2]
                if all(other[::2] == wording or _bare(other[::2]) == _bare(wording) for other in parts[1:]):
                    groups[tuple(wording)].append((index, parts))
                else:
                    kept.add(index)
        if len(groups) > _MOST_WORDINGS:  # the words are data too
            for members in [groups.pop(key) for key in list(groups)]:
                groups[len(members[0][1][0])] += members
        for members in groups.values():
            kept.update(_furthest_off(members))
        near = {index + offset for index in kept for offset in range(-NEIGHBOURS, NEIGHBOURS + 1)}
        return sorted(index for index in near | quoted if 0 <= index < len(chunk))


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """A chunk makes many lists and no cycle, and the collector would take much of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _texts_at(rows: Iterable[_Row], index: int) -> Iterator[Text]:
    return (text for row in rows if (text := row[index]))


def _take(rows: Iterator[_Row], characters: int, count: int) -> list[_Row]:
    taken = []
    for row in rows:
        taken.append(row)
        characters -= 1 + len(row[0][1]) if row[0] else 100
        if characters <= 0 or len(taken) == count:
            break
    return taken


def _bare(gaps: list[str]) -> list[str]:
    return [gap.replace(" ", "") for gap in gaps]


def _furthest_off(members: list[tuple[int, list[list[str]]]]) -> Iterator[int]:
    indices = [index for index, _ in members]
    runs = zip(*(parts for _, parts in members), strict=True)
    columns = list(zip(*(list(zip(*run, strict=True))[1::2] for run in runs), strict=True))
    classes: dict[object, list[_Move]] = defaultdict(list)
    for place, (found, *references) in enumerate(columns):
        if all(column == found for column in references):
            continue
        # Each sort of difference has a tolerance of its own.
        for sort, moves in _moves(indices, found, references).items():
            classes[sort, place if len(columns) <= _MOST_COLUMNS else 0] += moves
    for moves in classes.values():
        yield moves[0][2]
        yield max(moves, key=lambda move: move[1])[2]
        for _ in range(_MOST_EXTREMES):
            _, ratio, index = max(moves)
            yield index
            if not (moves := [move for move in moves if move[1] > ratio]):
                break


def _moves(indices: list[int], found: Sequence[str], references: list[Sequence[str]]) -> dict[str, list[_Move]]:
    sorts: dict[str, list[_Move]] = defaultdict(list)
    variety = [len(set(row)) for row in zip(*references, strict=True)] if references[1:] else [1] * len(found)
    for index, text, expected, forms in zip(indices, found, references[0], variety, strict=True):
        if text == expected and forms == 1:
            continue
        value, other = float(text), float(expected)
        move, point = abs(value - other), text.find(".")
        if forms > 1:
            sort = "varied"
        elif value.is_integer() and other.is_integer():
            sort = "whole"
        else:
            sort = "last digit" if point > 0 and move <= 1.01 * 0.1 ** (len(text) - point - 1) else "decimal"
        sorts[sort].append((move, move / (max(abs(value), abs(other)) or 1), index))
    surprises = sum(len(moves) for sort, moves in sorts.items() if sort != "varied")
    if 0 < surprises <= chance_repeats(sum(1 < forms < len(references) for forms in variety)):
        return {"varied": [move for moves in sorts.values() for move in moves]}
    return sorts
