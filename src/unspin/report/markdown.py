"""The writer for bug reports. It leaves charts out."""

import re
from collections.abc import Iterator

from unspin.report.document import Block, Card, Facts, Note, Paragraph, Table, Verdict
from unspin.report.result import Result, Screen
from unspin.words import printable, printable_lines

_SYNTAX = re.compile(r"[\\`*\[\]<>|&~#$@!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
# A bug tracker refuses very long reports.
_MOST_ROWS = 30


def write(result: Result, _screen: Screen, _verbose: bool) -> str:
    document = result.to_document()
    parts = (part for block in document.page_order() for part in _parts(block) if part)
    return "\n\n".join([f"## {_text(document.title)}", *parts]) + "\n"


def _parts(block: Block) -> Iterator[str]:
    match block:
        case Verdict():
            yield from (f"**{_text(block.text)}**", _code(block.code))
        case Paragraph():
            yield from (_text(block.text), _code(block.code))
        case Note():
            yield f"Note: {_text(block.text)}"
        case Facts():
            yield "\n".join(f"- **{_text(label)}:** {_text(text)}" for label, text in block.pairs)
        case Card():
            yield from (f"### {block.tone}: {block.name}", _text(block.summary))
            yield "\n".join(f"- {_text(line)}" for line in block.evidence)
            yield from (_code(block.fix), block.footer)
        case Table() if block.brief_rows:
            yield from (f"### {_text(block.title)}", _table(block))
        case Table():
            yield from (f"<details><summary>{_text(block.title)}</summary>", _table(block), "</details>")


def _text(text: object) -> str:
    return _SYNTAX.sub(r"\\\g<0>", printable(text))


def _code(text: str) -> str:
    """A fenced block that its content cannot close."""
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return text and f"{fence}\n{printable_lines(text)}\n{fence}"


def _table(table: Table) -> str:
    rows = table.rows[: max(_MOST_ROWS, table.brief_rows)]
    lines = (f"| {' | '.join(map(_text, row))} |" for row in (table.header, ["---"] * len(table.header), *rows))
    hidden = len(table.rows) - len(rows)
    return "\n".join(lines) + (f"\n\nand {hidden} more" if hidden else "")
