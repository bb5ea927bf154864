"""Writes a document as text, Markdown or HTML."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from unspin.errors import UnspinError
from unspin.report import terminal, timeline
from unspin.report.document import Card, Document
from unspin.report.safe import markdown_block, markdown_table, markdown_text, printable
from unspin.report.terminal import Screen, plain

_STYLES = {"error": "bold red", "warning": "bold yellow", "info": "bold blue", "good": "bold green"}
# A bug tracker refuses very long reports.
_MARKDOWN_ROWS = 30
_HTML_ROWS = 2000


def write(document: Document, output_format: str, screen: Screen | None = None, verbose: bool = False) -> str:
    if output_format == "text":
        return terminal.render(_text(document, verbose), screen or Screen())
    if output_format == "markdown":
        return "\n\n".join(_markdown(document)) + "\n"
    if output_format == "html":
        from unspin.report.page import render_page

        return render_page("document.html", document=document, frame=timeline, row_limit=_HTML_ROWS)
    raise UnspinError(f"there is no format {output_format!r}; the formats are text, json, markdown and html")


def _text(document: Document, verbose: bool) -> Iterator[RenderableType]:
    width = max((len(label) for label, _ in document.facts), default=0)
    for label, text in document.facts:
        yield Text.assemble(plain(f"{label:{width}}  ", "dim"), plain(text), no_wrap=True)
    for table in document.tables:
        if rows := table.rows if verbose else table.rows[: table.brief_rows]:
            yield ""
            yield terminal.table(table.header, rows, table.numeric)
            if hidden := len(table.rows) - len(rows):
                yield plain(f"and {hidden} more (--verbose shows all)", "dim")
    for card in document.cards:
        yield ""
        yield from _text_card(card)
    yield ""
    for note in document.notes:
        yield plain(f"note: {note}", "dim")
    yield plain(document.verdict, _STYLES[document.tone])


def _text_card(card: Card) -> Iterator[RenderableType]:
    yield Text.assemble(
        plain(f"{card.severity}[{card.name}]", _STYLES[card.severity]), " ", plain(card.summary, "bold")
    )
    for line in card.evidence:
        yield Text(f"  - {printable(line)}", no_wrap=True)
    if card.fix:
        yield plain("  Fix:")
        for line in card.fix.split("\n"):
            yield Text(f"    {printable(line)}", "green", no_wrap=True)
    yield Padding.indent(plain(card.footer, "dim"), 2)


def _markdown(document: Document) -> Iterator[str]:
    yield f"## {markdown_text(document.title)}"
    yield f"**{markdown_text(document.verdict)}**"
    yield "\n".join(f"- **{markdown_text(label)}:** {markdown_text(text)}" for label, text in document.facts)
    for card in document.cards:
        yield f"### {card.severity}: {card.name}"
        yield markdown_text(card.summary)
        if card.evidence:
            yield "\n".join(f"- {markdown_text(line)}" for line in card.evidence)
        if card.fix:
            yield markdown_block(card.fix)
        yield card.footer
    for table in document.tables:
        body = markdown_table(table.header, table.rows[:_MARKDOWN_ROWS])
        if len(table.rows) > _MARKDOWN_ROWS:
            body += f"\n\nand {len(table.rows) - _MARKDOWN_ROWS} more"
        if table.brief_rows:
            yield f"### {table.title}\n\n{body}"
        else:
            yield f"<details><summary>{table.title}</summary>\n\n{body}\n\n</details>"
    yield from (f"Note: {markdown_text(note)}" for note in document.notes)
