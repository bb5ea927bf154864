"""Keeps text from another program as text, in a terminal and in Markdown. HTML templates escape for themselves."""

import re
from collections.abc import Iterable, Sequence

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~#$@!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def printable(text: object) -> str:
    """One line, with escape sequences, line breaks, direction marks and undecodable bytes spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def printable_lines(text: str) -> str:
    return "\n".join(printable(line) for line in text.split("\n"))


def markdown_text(text: object) -> str:
    """For use within a line or a table cell."""
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(text))


def markdown_block(text: str, language: str = "") -> str:
    """A fenced block that its content cannot close."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{printable_lines(text)}\n{fence}"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [map(markdown_text, header), ["---"] * len(header), *(map(markdown_text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
