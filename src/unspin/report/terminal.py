"""Rich output as a string, coloured only for a terminal that wants it."""

import io
import os
import shutil
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TextIO

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from unspin.report.safe import printable


class Screen(NamedTuple):
    """Where text is going. The default suits a file or a pipe."""

    color: bool = False
    width: int = 120

    @classmethod
    def of(cls, stream: TextIO) -> "Screen":
        if not stream.isatty():
            return cls()
        color = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        return cls(color, min(max(shutil.get_terminal_size().columns, 40), 140))


def plain(text: object, style: str = "") -> Text:
    """Text that Rich will not read as markup and a terminal will not read as commands."""
    return Text(printable(text), style)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], numeric: Iterable[int] = ()) -> Table:
    """A table without borders. `numeric` gives the columns to align right."""
    result = Table(box=None, pad_edge=False, show_header=any(header), header_style="dim")
    right = set(numeric)
    for index, title in enumerate(header):
        result.add_column(plain(title), justify="right" if index in right else "left", overflow="fold")
    for row in rows:
        result.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    return result


def render(parts: Iterable[RenderableType], screen: Screen) -> str:
    """A Text with `no_wrap` keeps its lines whole, so that a command in it can be pasted."""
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
