"""The writer for terminals and logs, coloured only for a terminal that wants it. It leaves charts out."""

import io
from collections.abc import Iterable, Iterator

import rich.table
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from unspin.report.document import Block, Card, Cell, Facts, Note, Paragraph, Table, Verdict
from unspin.report.result import Result, Screen
from unspin.words import printable

_COLORS = {"good": "green", "info": "cyan", "warning": "yellow", "error": "red", "": ""}


def write(result: Result, screen: Screen, verbose: bool) -> str:
    return as_string(layout(result.to_document().blocks, verbose), screen)


def layout(blocks: Iterable[Block], verbose: bool = False) -> Iterator[RenderableType]:
    """A blank line parts the blocks, except within a run of verdicts and notes."""
    previous = None
    for block in blocks:
        if parts := list(_parts(block, verbose)):
            if previous is not None and not all(isinstance(each, Verdict | Note) for each in (previous, block)):
                yield ""
            yield from parts
            previous = block


def plain(text: object, style: str = "") -> Text:
    """Text that Rich will not read as markup and a terminal will not read as commands."""
    return Text(printable(text), style)


def as_string(parts: Iterable[RenderableType], screen: Screen) -> str:
    buffer = io.StringIO()
    console = Console(
        file=buffer,
        width=screen.width,
        force_terminal=screen.color,
        force_jupyter=False,
        color_system="standard" if screen.color else None,
        legacy_windows=False,
        markup=False,
        emoji=False,
        highlight=False,
    )
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, Text) and bool(part.no_wrap))
    return "".join(f"{line.rstrip()}\n" for line in buffer.getvalue().splitlines())


def _parts(block: Block, verbose: bool) -> Iterator[RenderableType]:
    match block:
        case Verdict():
            yield plain(block.text, f"bold {_COLORS[block.tone]}")
            yield from _code(block.code, "  ")
        case Paragraph():
            yield plain(block.text)
            yield from _code(block.code, "  ")
        case Note():
            yield plain(f"note: {block.text}", "dim")
        case Facts():
            width = max((len(label) for label, _ in block.pairs), default=0)
            for label, text in block.pairs:
                yield Text.assemble(plain(f"{label:{width}}  ", "dim"), plain(text), no_wrap=True)
        case Card():
            heading = plain(f"{block.tone}[{block.name}]", f"bold {_COLORS[block.tone]}")
            yield Text.assemble(heading, " ", plain(block.summary, "bold"))
            yield from (Text(f"  - {printable(line)}", no_wrap=True) for line in block.evidence)
            if block.fix:
                yield from (plain("  Fix:"), *_code(block.fix, "    ", "green"))
            yield Padding.indent(plain(block.footer, "dim"), 2)
        case Table() if rows := block.rows if verbose else block.rows[: block.brief_rows]:
            yield _table(block._replace(rows=rows))
            if hidden := len(block.rows) - len(rows):
                yield plain(f"and {hidden} more (--verbose shows all)", "dim")


def _code(text: str, indent: str, style: str = "") -> list[Text]:
    """Lines that stay whole, so that a command in them can be pasted."""
    return [Text(indent + printable(line), style, no_wrap=True) for line in text.split("\n")] if text else []


def _table(table: Table) -> rich.table.Table:
    grid = rich.table.Table(box=None, pad_edge=False, show_header=any(table.header), header_style="dim")
    for index, title in enumerate(table.header):
        grid.add_column(plain(title), justify="right" if index in table.numeric else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*(plain(cell, _COLORS[cell.tone] if isinstance(cell, Cell) else "") for cell in row))
    return grid
