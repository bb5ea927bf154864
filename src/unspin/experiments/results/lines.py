"""Reads logs, text, CSV and JSON as lines, each split into its wording and its values."""

import csv
import functools
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from unspin.errors import UnspinError
from unspin.experiments.results import noise
from unspin.experiments.results.model import Part

MAX_JSON_BYTES = 32 << 20
_MAX_LINE_CHARACTERS = 1 << 20
_SHORT_LINE = 400
SLOT = "\0"

_VALUE = re.compile(
    r"""(?<![^\W_])(?:
        (?<!\.)(?=[a-z]*\d)(?=\d*[a-z])(?!\d+e\d\d?\b)[a-z\d]{8,128}\b       # a digest or an identifier
      | [-+]?(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d{1,3}\b)?
      | [-+]?(?:nan|inf(?:inity)?)(?![^\W_])
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_COLUMN_GAP = re.compile(r"\s*[|│,;]\s*|\s+")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?")
_NUMERIC_CELL = re.compile(r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?")


class Line(NamedTuple):
    where: str
    text: str  # as the program wrote it
    shape: str  # without noise, and with SLOT in place of each value
    values: tuple[str, ...]


class LineReader:
    """`patterns` match further text of a log that is no result, such as the figure being tuned."""

    def __init__(self, patterns: Sequence[re.Pattern[str]] = ()) -> None:
        self._patterns = patterns
        self.ignored_names: set[str] = set()

    def read(self, part: Part) -> Iterator[Line]:
        if part.kind == "json":
            return self._json(part)
        if part.kind == "csv":
            return self._csv(part)
        if part.kind == "log-end":
            lines = list(self._log(_text_lines(part)))[::-1]
            return (line._replace(where=f"line {index} from the end") for index, line in enumerate(lines, 1))
        if part.kind == "matches":
            return (_line(f"match {number}", text, text) for number, text in enumerate(_text_lines(part), 1))
        return self._log(_text_lines(part))

    def _log(self, texts: Iterable[str]) -> Iterator[Line]:
        columns: list[bool] = []
        last_bar = None
        for number, raw in enumerate(texts, 1):
            text = kept = noise.without_progress(raw).strip()
            # A finished bar is redrawn a number of times that depends on the clock.
            if not text or ("\r" in raw.rstrip() and text == last_bar):
                continue
            last_bar = text if "\r" in raw.rstrip() else None
            for pattern in self._patterns:
                kept = pattern.sub(_mask_figure, kept)
            if not noise.has_digit(kept) and len(kept) < _SHORT_LINE and len(names := _COLUMN_GAP.split(kept)) > 1:
                columns = [noise.names_speed(name) for name in names]
            elif any(columns) and len(cells := _COLUMN_GAP.split(kept)) == len(columns) and _is_table_row(cells):
                kept = " ".join(noise.MASK if timed else cell for cell, timed in zip(cells, columns, strict=True))
            yield Line(f"line {number}", text, *_split_log_line(kept))

    def _csv(self, part: Part) -> Iterator[Line]:
        with open(part.path, encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
            sample = file.read(1 << 16)
            delimiter = next((mark for mark in "\t;" if sample.count(mark) >= max(1, sample.count("\n") / 2)), ",")
            file.seek(0)
            rows = csv.reader(iter(lambda: file.readline(_MAX_LINE_CHARACTERS), ""), delimiter=delimiter)
            try:
                yield from self._table(((rows.line_num, row) for row in rows), delimiter)
            except csv.Error as error:
                raise UnspinError(f"cannot read {part.name} as CSV, at line {rows.line_num}: {error}") from None

    def _table(self, rows: Iterable[tuple[int, list[str]]], delimiter: str) -> Iterator[Line]:
        timed: set[int] = set()
        in_header = True
        for number, row in rows:
            cells = [cell.strip() for cell in row]
            if not any(cells):
                continue
            in_header = in_header and not any(map(_NUMERIC_CELL.fullmatch, cells))
            if in_header and (found := {index for index, name in enumerate(cells) if noise.names_speed(name)}):
                timed = found
                self.ignored_names.update(cells[index] for index in timed)
            if delimiter != ",":
                cells = [cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell for cell in cells]
            # pandas writes NaN as an empty cell.
            kept = (noise.MASK if index in timed else cell or "NaN" for index, cell in enumerate(cells))
            yield _line(f"line {number}", delimiter.join(row), noise.mask_data(" | ".join(kept)))

    def _json(self, part: Part) -> Iterator[Line]:
        if os.path.getsize(part.path) > MAX_JSON_BYTES:
            raise UnspinError(f"{part.name} is larger than {MAX_JSON_BYTES >> 20} MiB, the limit for checked JSON")
        try:
            with open(part.path, "rb") as file:
                document = json.load(file)
        except (ValueError, RecursionError):  # one document per line, or cut short by a crash
            return self._log(_text_lines(part))
        return self._leaves(document)

    def _leaves(self, document: object) -> Iterator[Line]:
        pending: list[Iterator[tuple[str, str, object]]] = [iter([("", "", document)])]
        while pending:
            if (item := next(pending[-1], None)) is None:
                pending.pop()
                continue
            path, name, value = item
            if isinstance(value, dict | list) and value:
                pending.append(_children(path, name, value))
            elif noise.names_speed(name):
                self.ignored_names.add(name)
            else:
                text = json.dumps(value, ensure_ascii=False)
                shape, values = _split("NaN" if value is None else noise.mask_data(text))
                yield Line(path or "the top level", text, f"{name.replace(SLOT, '')} {shape}", values)


def _children(path: str, name: str, value: dict[str, object] | list[object]) -> Iterator[tuple[str, str, object]]:
    if isinstance(value, list):
        return ((f"{path}[{index}]", f"{name}[]", item) for index, item in enumerate(value))
    dot = "." if path else ""
    return ((f"{path}{dot}{key}", f"{name}{dot}{key}", value[key]) for key in sorted(value))


def _text_lines(part: Part) -> Iterator[str]:
    with open(part.path, encoding="utf-8-sig", errors="backslashreplace", newline="\n") as file:
        while line := file.readline(_MAX_LINE_CHARACTERS):
            yield line.rstrip("\r\n")


def _is_table_row(cells: list[str]) -> bool:
    return sum(cell[:1].isalpha() for cell in cells) < len(cells) / 2


def _mask_figure(match: re.Match[str]) -> str:
    start, end = (index - match.start() for index in match.span(match.lastindex or 0))
    return match[0][:start] + noise.MASK + match[0][end:]


def _line(where: str, text: str, kept: str) -> Line:
    return Line(where, text, *_split(kept))


@functools.lru_cache(maxsize=1 << 12)
def _split_short_log_line(text: str) -> tuple[str, tuple[str, ...]]:
    return _split(noise.mask_log_line(text))


def _split_log_line(text: str) -> tuple[str, tuple[str, ...]]:
    return _split_short_log_line(text) if len(text) < _SHORT_LINE else _split(noise.mask_log_line(text))


def _split(text: str) -> tuple[str, tuple[str, ...]]:
    text = text.replace(SLOT, "\\0")
    # Padding follows the width of the numbers, so it is no part of the shape.
    pieces = _VALUE.sub(SLOT, text).split(SLOT)
    return SLOT.join(" ".join(piece.split()) for piece in pieces), tuple(_VALUE.findall(text))
