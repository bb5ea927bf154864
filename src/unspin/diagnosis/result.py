"""What the results of `doctor` and `diff` share: they can be written in every format."""

import html
import json
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from unspin.report.document import Document
    from unspin.report.terminal import Screen


class Result(ABC):
    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The JSON form."""

    @abstractmethod
    def redacted(self) -> Self:
        """The same result without anything private."""

    @abstractmethod
    def _document(self) -> "Document": ...

    def render(
        self, format: str = "text", *, redact: bool | None = None, verbose: bool = False, screen: "Screen | None" = None
    ) -> str:
        """The report as "text", "json", "markdown" or "html". Markdown is redacted unless `redact` is False."""
        shown = self.redacted() if redact or (redact is None and format == "markdown") else self
        if format == "json":
            return json.dumps(shown.to_dict(), indent=2) + "\n"
        from unspin.report.writers import write

        return write(shown._document(), format, screen, verbose)

    def __str__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles out of the notebook.
        page = html.escape(self.render("html"))
        return f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 36rem; border: 0"></iframe>'
