"""What a report says, as blocks that every writer can show. Writers escape the text, so it may be anyone's."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Tone = Literal["good", "info", "warning", "error", ""]


class Verdict(NamedTuple):
    """What a reader in a hurry has to see."""

    text: str
    tone: Tone = ""
    code: str = ""  # shown below the text, line for line


class Paragraph(NamedTuple):
    text: str
    code: str = ""


class Note(NamedTuple):
    text: str


class Facts(NamedTuple):
    pairs: Sequence[tuple[str, str]]


class Card(NamedTuple):
    """A finding."""

    tone: Tone
    name: str
    summary: str
    evidence: Sequence[str]
    fix: str
    footer: str  # our own words, so it is not escaped in Markdown, and may hold `code`


class Cell(NamedTuple):
    text: str
    tone: Tone = ""

    def __str__(self) -> str:
        return self.text


class Table(NamedTuple):
    key: str  # its id in HTML
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    numeric: Sequence[int] = ()
    brief_rows: int = 0  # how many rows the short text shows; with none, a page folds the table away


class Point(NamedTuple):
    x: float
    y: float
    label: str = ""
    is_hollow: bool = False  # and left out of the curve


class Chart(NamedTuple):
    """Curves, or a stack of steps in which every series has the same x's and each point ends a step."""

    key: str
    title: str
    x_title: str
    y_title: str
    series: Sequence[tuple[str, Sequence[Point]]]  # the first MAX_SERIES are drawn
    level: tuple[str, float] | None = None  # a dashed line, and its label
    categories: Sequence[str] = ()  # with these, x is an index into them
    is_stacked: bool = False
    caption: str = ""


# More colours could not be told apart.
MAX_SERIES = 8
Block = Verdict | Paragraph | Note | Facts | Card | Table | Chart
_TOP_OF_A_PAGE: dict[type, int] = {Verdict: -3, Facts: -2, Card: -1}


class Document(NamedTuple):
    title: str
    blocks: Sequence[Block]  # in a terminal's order

    def page_order(self) -> list[Block]:
        """A terminal is left showing its last lines, but a page opens at its top."""
        blocks = (block for block in self.blocks if not isinstance(block, Table) or block.rows)
        return sorted(blocks, key=lambda block: _TOP_OF_A_PAGE.get(type(block), 0))
