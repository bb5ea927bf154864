"""A report's content, and its rendering as text, Markdown and HTML."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from rich.console import RenderableType
from rich.text import Text

from unspin.experiments.presenting.plots import Plot
from unspin.report.safe import markdown_block, markdown_table, markdown_text, printable_lines
from unspin.report.terminal import Screen, plain, render, table

Tone = Literal["good", "info", "warning", "error", ""]
_COLORS = {"good": "green", "info": "cyan", "warning": "yellow", "error": "red", "": ""}


class Statement(NamedTuple):
    text: str
    tone: Tone = ""
    block: str = ""  # shown as it is, below the text


@dataclass
class Document:
    title: str
    verdicts: list[Statement]
    header: list[str] = field(default_factory=list)
    rows: list[list[Statement]] = field(default_factory=list)
    numeric_columns: tuple[int, ...] = ()
    plots: list[Plot] = field(default_factory=list)
    details: list[Statement] = field(default_factory=list)
    facts: list[tuple[str, str]] = field(default_factory=list)


def as_text(document: Document, screen: Screen) -> str:
    def statement(item: Statement, emphasis: str = "") -> list[RenderableType]:
        block = "\n".join(f"  {line}" for line in printable_lines(item.block).split("\n"))
        return [
            plain(item.text, f"{emphasis} {_COLORS[item.tone]}".strip()),
            *([Text(block, no_wrap=True)] * bool(item.block)),
        ]

    parts = [part for item in document.verdicts for part in statement(item, "bold")]
    if document.rows:
        rows = [[plain(cell.text, _COLORS[cell.tone]) for cell in row] for row in document.rows]
        parts += ["", table(document.header, rows, document.numeric_columns)]
    parts += [part for item in document.details for part in ("", *statement(item))]
    parts += ["", *(plain(f"{name}: {value}", "dim") for name, value in document.facts)]
    return render(parts, screen)


def as_markdown(document: Document) -> str:
    def statement(item: Statement, mark: str = "") -> str:
        return f"{mark}{markdown_text(item.text)}{mark}" + (f"\n\n{markdown_block(item.block)}" if item.block else "")

    parts = [f"# {document.title}", *(statement(item, "**") for item in document.verdicts)]
    if document.rows:
        parts.append(markdown_table(document.header, ([cell.text for cell in row] for row in document.rows)))
    parts += map(statement, document.details)
    parts.append("\n".join(f"- {name}: {markdown_text(value)}" for name, value in document.facts))
    return "\n\n".join(parts) + "\n"


def as_html(document: Document) -> str:
    from unspin.report.page import render_page

    return render_page("experiment.html", document=document)
