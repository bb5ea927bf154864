"""What the results of all commands share: they can be written in every format."""

import html
import importlib
import os
import shutil
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self, TextIO

from unspin.errors import UnspinError
from unspin.report import FORMATS
from unspin.report.document import Document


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


class Result(ABC):
    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The JSON form."""

    @abstractmethod
    def to_document(self) -> Document:
        """The form for people."""

    @abstractmethod
    def redacted(self) -> Self:
        """The same result without anything private."""

    def render(
        self, format: str = "text", *, redact: bool | None = None, verbose: bool = False, screen: Screen | None = None
    ) -> str:
        """The report as "text", "json", "markdown" or "html". Markdown is redacted unless `redact` is False."""
        if format not in FORMATS:
            raise UnspinError(f"there is no format {format!r}; the formats are {', '.join(FORMATS)}")
        shown = self.redacted() if (FORMATS[format].is_for_sharing if redact is None else redact) else self
        writer = importlib.import_module(f"unspin.report.{FORMATS[format].writer}")
        text: str = writer.write(shown, screen or Screen(), verbose)
        return text

    def __str__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles out of the notebook.
        page = html.escape(self.render("html"))
        return f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 36rem; border: 0"></iframe>'
