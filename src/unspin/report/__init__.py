"""One document model, and one writer for each format. Nothing here knows of threads.

A writer is a module of this package with `write(result, screen, verbose)`, and one line in FORMATS.
"""

from typing import NamedTuple


class Format(NamedTuple):
    writer: str
    suffixes: tuple[str, ...] = ()  # of the files whose names imply it
    is_for_sharing: bool = False  # so it is redacted by default


FORMATS = {
    "text": Format("terminal"),
    "json": Format("json", (".json",)),
    "markdown": Format("markdown", (".md",), is_for_sharing=True),
    "html": Format("html", (".html", ".htm")),
}
