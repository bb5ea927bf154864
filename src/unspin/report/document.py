"""What a report says, in a form that the text, Markdown and HTML writers share."""

from collections.abc import Sequence
from typing import NamedTuple

from unspin.report.timeline import Timeline


class Card(NamedTuple):
    """A finding."""

    severity: str
    name: str
    summary: str
    evidence: Sequence[str]
    fix: str
    footer: str


class Table(NamedTuple):
    key: str  # its id in HTML
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()
    brief_rows: int = 0  # how many rows the short text shows


class Document(NamedTuple):
    title: str
    facts: Sequence[tuple[str, str]]
    verdict: str
    tone: str  # a severity, or "good"
    cards: Sequence[Card] = ()
    tables: Sequence[Table] = ()
    timeline: Timeline | None = None
    notes: Sequence[str] = ()
