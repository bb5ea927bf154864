"""Reads logs, text, CSV and JSON as lines of tokens."""

import csv
import functools
import json
import math
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import IO, NamedTuple

from unspin.catalog.messages import THREADING_MESSAGES
from unspin.errors import UnspinError
from unspin.experiments.results.model import Judgement, Part
from unspin.experiments.results.tokens import Token, as_shown, number_kind, tokens_of, without_escapes

MAX_JSON_BYTES = 32 << 20
_MAX_LINE_CHARACTERS = 1 << 20
_MAX_CELL_CHARACTERS = 16 << 20
_MAX_ROW_CHARACTERS = 1 << 15
_SHORT_LINE = 400
_SCREEN_LINES = 100
_ERASE_ABOVE = "\x1b[1A\x1b[2K"
_SLOT = "\0"
_BAR = re.compile(r"(?<=%)\|[^|]*\||\|[ #=>]{5,}\||[━╸╺█▏▎▍▌▋▊▉░▒▓][━╸╺█▏▎▍▌▋▊▉░▒▓ ]{2,}|\[[=#>.\- ]{5,}\]")
_PROGRESS = re.compile(r"(?<![\d.])(\d{1,3}(?:\.\d+)?) ?%|(?<!\d)(\d{1,12}) ?/ ?(\d{1,12}|\?|Unknown)")
_TQDM_FRAME = re.compile(r".*(?:\| *\S{1,40}|\dit) \[\d+:\d\d[^,\]]*, [^\]]*\] *(?=[^\s:])")
_MESSAGE = re.compile("|".join(THREADING_MESSAGES))
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.])\d{3}(?:\1\d{3})*(?:(?!\1)[,.]\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:[eE][-+]?\d{1,3})?")
_OPEN_ARRAY = re.compile(r"\[[-+.,\d\sejnaif]+|\[[^\[]*\],")
_ARRAY_GOES_ON = re.compile(r" +(?:[-+.\d]|nan|inf|dtype=|shape=|grad_fn=)")
Patterns = tuple[re.Pattern[str], ...]
Text = tuple[int | str, str]  # a line behind its number, or a value of JSON behind its path


class Line(NamedTuple):
    where: str
    text: str
    tokens: tuple[Token, ...]
    shape: str  # with a slot in place of each token but the words
    skeleton: str  # the punctuation alone, with a slot for every token


class Reader:
    """`texts` is quick to read, and `lines` makes tokens of as many of them as it is given.

    `tuned` matches text that is known to be no result, such as the figure being tuned.
    """

    def __init__(self, part: Part, tuned: Patterns, judgement: Judgement) -> None:
        self._part, self._tuned, self._judgement = part, tuned, judgement
        self.last_frame: tuple[str, Line] | None = None  # of a bar that stopped early, behind how far it got
        self.texts: Iterator[Text]
        self.lines: Callable[[Iterator[Text]], Iterator[Line]]
        if part.kind == "json" and (leaves := _leaves(part)):
            self.texts, self.lines = leaves, self._values
        elif part.kind == "csv":
            self.texts = enumerate(_texts(part, "", 2 * _MAX_CELL_CHARACTERS), 1)
            self.lines = functools.partial(_rows, part, tuned)
        elif part.kind == "matches":
            self.texts, self.lines = enumerate(_texts(part), 1), _matches
        else:
            with _open(part, "") as file:
                newline = "\n" if part.kind != "text" or "\n" in file.read(_MAX_LINE_CHARACTERS) else "\r"
            self.texts = _unwrapped(_unerased(_texts(part, newline)))
            self.lines = self._log_end if part.kind == "log-end" else self._log

    def _values(self, texts: Iterator[Text]) -> Iterator[Line]:
        for path, entry in texts:
            name, _, text = entry.rpartition(_SLOT)
            key = name.rpartition(".")[2].rstrip("[]")
            tokens = _cell("    " if text == "null" else text, 0, len(text), key, self._tuned)
            yield _line(str(path) or "the top level", text, list(tokens), name)

    def _log_end(self, texts: Iterator[Text]) -> Iterator[Line]:
        lines = list(self._log(texts))[::-1]
        return (line._replace(where=f"line {index} from the end") for index, line in enumerate(lines, 1))

    def _log(self, texts: Iterator[Text]) -> Iterator[Line]:
        """Leaves out progress: frames that were drawn over, and those that a later frame follows."""
        name, tuned, last_redrawn = self._part.name, self._tuned, None
        for (number, raw), (_, following) in pairwise(chain(texts, [(0, "")])):
            where, text, is_redrawn = f"line {number}", as_shown(raw).strip(), "\r" in raw.strip(" ")
            if _MESSAGE.search(text):
                self._judgement.ignore(name, where, text, "message")
                continue
            if is_redrawn and (frame := _TQDM_FRAME.match(text)):  # the program printed behind a frame
                text = text[frame.end() :]
            if (bar := _BAR.search(text)) and any(token.kind == "timing" for token in _split(text, ())):
                progress, later = _PROGRESS.search(text), _BAR.search(following)
                is_done = not progress or (float(progress[1]) == 100 if progress[1] else progress[2] == progress[3])
                is_followed = later and _title(as_shown(following[: later.start()])) == _title(text[: bar.start()])
                barless = f"{text[: bar.start()]} {text[bar.end() :]}"  # its width follows the text beside it
                if not is_done and is_redrawn and not is_followed:
                    self.last_frame = str(_PROGRESS.findall(text)), _log_line(barless, tuned)._replace(where=where)
                if not is_done and (is_redrawn or is_followed):
                    text, is_redrawn = "", True
                elif is_done:
                    text, self.last_frame = barless, None
            if is_redrawn:
                self._judgement.ignore(name, where, without_escapes(raw).strip("\b\r "), "progress")
            line = (_known_line if len(text) < _SHORT_LINE else _log_line)(text, tuned)._replace(where=where)
            content = [token.text for token in line.tokens if token.kind != "timing"]
            # How often a finished bar is drawn again depends on the clock.
            if text and not (is_redrawn and bar and content == last_redrawn):
                last_redrawn = content if is_redrawn else None
                yield line


def _matches(texts: Iterator[Text]) -> Iterator[Line]:
    return (_line(f"match {number}", text, _split(text, ())) for number, text in texts)


def _open(part: Part, newline: str) -> IO[str]:
    return open(part.path, encoding=part.encoding, errors="backslashreplace", newline=newline)


def _texts(part: Part, newline: str = "\n", longest: int = _MAX_LINE_CHARACTERS) -> Iterator[str]:
    with _open(part, newline) as file:
        while line := file.readline(longest):
            # A file whose writer was stopped may end in half a number.
            if line[-1] in "\r\n" or not (part.open_ended and part.kind in ("text", "csv")):
                yield line if part.kind == "csv" else line.rstrip("\r\n")


def _unerased(texts: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Numbered lines, without those that a display of several lines went back up to erase."""
    screen = deque[tuple[int, str]]()
    for number, text in enumerate(texts, 1):
        for _ in range(min(text.count(_ERASE_ABOVE), len(screen))):
            screen.pop()
        screen.append((number, text))
        if len(screen) > _SCREEN_LINES:
            yield screen.popleft()
    yield from screen


def _unwrapped(texts: Iterable[Text]) -> Iterator[Text]:
    """With each row of a printed array on one line: where it wraps follows the width of its numbers."""
    held: Text | None = None
    for number, text in texts:
        if held and len(held[1]) < _MAX_ROW_CHARACTERS and _ARRAY_GOES_ON.match(text):
            number, text = held[0], held[1] + text
        elif held:
            yield held
        held = (number, text) if "[" in text and _OPEN_ARRAY.fullmatch(text, text.rindex("[")) else None
        if not held:
            yield number, text
    if held:
        yield held


def _log_line(text: str, tuned: Patterns) -> Line:
    return _line("", text, _split(text, tuned))


# Most lines are the same in every run.
_known_line = functools.lru_cache(maxsize=1 << 14)(_log_line)


def _title(text: str) -> str:
    return "".join(filter(str.isalpha, text))


def _split(text: str, tuned: Patterns) -> tuple[Token, ...]:
    spans = sorted(match.span(match.lastindex or 0) for pattern in tuned for match in pattern.finditer(text))
    tokens: list[Token] = []
    position = 0
    for start, end in spans:
        if start >= position:
            tokens += [*tokens_of(text, position, start), Token(text[start:end], "tuned", start, end)]
            position = end
    return (*tokens, *tokens_of(text, position, len(text)))


def _rows(part: Part, tuned: Patterns, texts: Iterator[Text]) -> Iterator[Line]:
    with _open(part, "") as file:
        bare = re.sub(r'"[^"]*"', "", sample := file.read(1 << 16))
    delimiter = next((mark for mark in "\t;" if bare.count(mark) >= max(1, bare.count("\n") / 2)), ",")
    thousands = "." if delimiter == ";" and re.search(r"\d,\d", sample) else ","
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
    number: int | str = 0

    def counted() -> Iterator[str]:
        nonlocal number
        for number, text in texts:  # noqa: B007
            yield text

    rows = csv.reader(counted(), delimiter=delimiter, skipinitialspace=True)
    names: list[str] = []
    in_header = True
    try:
        for row in filter(any, rows):
            tokens, text = list[Token](), delimiter.join(row)
            start = 0
            for cell, name in zip(row, chain(names, [""] * len(row)), strict=False):
                tokens += _cell(text, start, start + len(cell), name, tuned, thousands)
                start += len(cell) + 1
            if in_header and len(row) > len(names) and not any(cell.strip("+-.,eE ").isdigit() for cell in row):
                in_header = sum(map(bool, row)) < 2  # a title, with the header still to come
                names = row if all(row[1:]) or not in_header else names
            yield _line(f"line {number}", text, tokens)
    except csv.Error as error:
        raise UnspinError(f"cannot read {part.name} as CSV, at line {number}: {error}") from None


def _cell(text: str, start: int, end: int, name: str, tuned: Patterns, thousands: str = ",") -> Iterable[Token]:
    cell = text[start:end].strip()
    if any(pattern.fullmatch(f"{name}={cell}") for pattern in tuned):
        return [Token(cell, "tuned", start, end, name)]
    # Where 1,234 may be a count, it is held to a count's exactness.
    if (grouped := _GROUPED.fullmatch(cell)) and (grouped[1] == thousands or {",", "."} <= set(cell)):
        cell = cell.replace(grouped[1], "")
    elif cell and not _DECIMAL_COMMA.fullmatch(cell):
        return tokens_of(text, start, end, name)
    return [
        Token(cell or "NaN", number_kind(name) if cell else "number", start, end, name)
    ]  # pandas writes NaN as an empty cell


def _leaves(part: Part) -> Iterator[Text] | None:
    if os.path.getsize(part.path) > MAX_JSON_BYTES:
        raise UnspinError(f"{part.name} is larger than {MAX_JSON_BYTES >> 20} MiB, the limit for checked JSON")
    try:
        with open(part.path, "rb") as file:
            return _leaves_of(json.load(file))
    except (ValueError, RecursionError):
        return None  # one document per line, or cut short by a crash


def _leaves_of(document: object) -> Iterator[Text]:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    pending: list[Iterator[tuple[str, str, object]]] = [iter([("", "", document)])]
    while pending:
        if (item := next(pending[-1], None)) is None:
            pending.pop()
            continue
        path, name, value = item
        if isinstance(value, dict | list) and value:
            pending.append(_children(path, name, value))
        else:
            is_plain = type(value) is int or (type(value) is float and math.isfinite(value))
            yield path, f"{name}{_SLOT}{repr(value) if is_plain else encode(value)}"


def _children(path: str, name: str, value: dict[str, object] | list[object]) -> Iterator[tuple[str, str, object]]:
    if isinstance(value, list):
        return ((f"{path}[{index}]", f"{name}[]", item) for index, item in enumerate(value))
    dot = "." if path else ""
    return ((f"{path}{dot}{key}", f"{name}{dot}{key}", value[key]) for key in sorted(value))


def _line(where: str, text: str, tokens: Sequence[Token], key: str = "") -> Line:
    # Padding follows the width of the numbers, so it is no part of a shape.
    bounds = zip([0, *(token.end for token in tokens)], [*(token.start for token in tokens), len(text)], strict=True)
    gaps = ("".join(text[start:end].split()).replace(_SLOT, "\\0") for start, end in bounds)
    skeleton = key.replace(_SLOT, "\\0") + _SLOT.join(gaps)
    words = " ".join(token.text if token.kind == "word" else _SLOT for token in tokens)
    return Line(where, text, tuple(tokens), f"{skeleton}\n{words}", skeleton)
