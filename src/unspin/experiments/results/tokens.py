"""Splits text into numbers, words, times of day, and durations or rates that carry their unit."""

import functools
import re
import time
from collections.abc import Iterator
from typing import Literal, NamedTuple

from unspin.experiments.results.numbers import HEX_FLOAT, NUMBER, exact

TokenKind = Literal["number", "digest", "clock", "word", "timing", "tuned"]

_AMOUNT = r"(?:\d{1,20}(?:[,_]\d{3}){0,5}(?:[.,]\d+)?(?:e[-+]?\d+)?|\?)"
_SECONDS = r"(?i:m?secs?|(?:milli|micro|nano)?seconds)"
_UNIT = rf"(?:[mnuµμ]?s|{_SECONDS}|second|min(?:ute)?s?|h(?:(?:ou)?rs?)?)"
_RATE = rf"(?:[^\W\d]+(?:\ ?/\ ?|[ _]per[ _]){_UNIT}|(?i:[kmgt]flops?|[fqr]ps))"
_TOKEN = re.compile(
    rf"""(?P<timing>(?<![\w.])(?:
            \d+:[\d:]{{2,5}}<[\d:?]+ | 00?:\d\d(?::\d\d)?(?:\.\d+)?(?![\w:]) | (?<=it\ \[)[\d:]+
          | (?:\d+h\ ?)?\d+m(?:in)?\ ?{_AMOUNT}s\b
          | (?!(?:19|20)\d0s){_AMOUNT}[kKMG]?(?:{_RATE}|/?{_UNIT}(?:/[a-z]+)?)(?![\w/-])
          | {_AMOUNT}[kKMG]?\s(?![kcm]?m/)(?:{_RATE}|(?:/|per\ )?{_UNIT}(?:/[a-z]+)?)
            (?![\w/-]|\ ?[=:]\ ?[-\d]|\ (?>{NUMBER})(?![\w:]))  # in "loss 0.5 tok/s 900", the unit is the next number's
        ))
      | (?P<digest>(?<![\w.])(?!\d{{1,30}}(?:e\d\d?)?(?![\w-]))
            (?:\w{{8}}(?:-[\da-f]{{4}}){{3}}-\w{{12}}|(?!\d+-)[\da-f]{{8,128}})\b(?![-./]\w))
      | (?P<clock>(?<!\d)(?:\d{{4}}[-/.]?\d\d[-/.]?\d\d[T _-](?=\d\d[-:]?\d\d)|(?=\d\d?:\d\d(?!\d)))
            (?P<hour>\d\d?)[-:]?(?P<minute>\d\d)(?:[-:]?\d\d(?:[.,]\d+)?)?)
      | (?P<number>(?<![\w.]){HEX_FLOAT}(?!\w)
          | (?<=[ =:])[-+]?\d+,\d{{4,}}(?![,.\d])
          | (?<![\w.])(?:(?=[-+]?\d*\.\d)(?>{NUMBER})(?!\.\d)|(?>{NUMBER})(?!\w|-[-\w]*[a-z]|\.\d))
          | (?<![\w.])[-+]?(?i:nan|inf|infinity)\b)
      | (?P<word>\w+(?:[-./\\](?!\d+\.\d+(?!\.\d))\w+|\.\d+)* | [━╸╺█▏▎▍▌▋▊▉░▒▓]+)""",
    re.VERBOSE,
)
_UNIT_IN_NAME = re.compile(
    rf"(?:(?<![^\W_])(?:{_SECONDS}|[mµμ]s|{_RATE}|(?i:time|elapsed|duration|latency|wall)[_ (\[]+{_UNIT})"
    rf"(?:_per_\w+)?|[(\[]n?s[)\]])\W*$"
)
_LONGEST_LABEL = 32
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]{0,999}(?:\x07|\x1b\\))")


class Token(NamedTuple):
    text: str
    kind: TokenKind
    start: int
    end: int
    label: str = ""  # the text before it, its column's name or its key

    @property
    def is_finite(self) -> bool:
        return self.kind == "number" and not self.text[-1].isalpha()

    @property
    def is_nan(self) -> bool:
        return self.text.lstrip("+-").lower() == "nan"


def tokens_of(text: str, start: int, end: int, name: str = "") -> Iterator[Token]:
    after_value = start
    for match in _TOKEN.finditer(text, start, end):
        kind: TokenKind = match.lastgroup  # type: ignore[assignment]
        label = name or text[max(after_value, match.start() - _LONGEST_LABEL) : match.start()].strip(" ,;|:=-[•│")
        yield Token(
            match[0],
            number_kind(label) if kind == "number" and not match[0][-1].isalpha() else kind,
            *match.span(),
            label,
        )
        after_value = after_value if kind == "word" else match.end()


@functools.lru_cache(maxsize=1 << 10)
def number_kind(label: str) -> TokenKind:
    return "timing" if _UNIT_IN_NAME.search(label[-_LONGEST_LABEL:]) else "number"


def is_present_time(token: Token, since: float) -> bool:
    """Whether it is what the clock showed during the experiment, in seconds since 1970, local time or UTC."""
    now = time.time()
    if token.kind == "number":
        return token.text[:10].isdigit() and since - 1 <= float(exact(token.text)) <= now + 1
    if token.kind != "clock" or not (match := _TOKEN.match(token.text)) or not match["hour"]:
        return False
    minute = 60 * int(match["hour"]) + int(match["minute"])
    starts = (60 * start.tm_hour + start.tm_min for start in (time.localtime(since), time.gmtime(since)))
    return any((minute - start) % (24 * 60) <= (now - since) / 60 + 1 for start in starts)


def without_escapes(text: str) -> str:
    return _ESCAPE.sub("", text) if "\x1b" in text else text


def as_shown(line: str) -> str:
    """What a terminal would be left showing."""
    return without_escapes(line).rstrip().rpartition("\r")[2].rpartition("\b")[2]
