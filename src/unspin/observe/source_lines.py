"""Tells the user's own Python from packages and the standard library, and quotes a line."""

import linecache
import os
import re
from collections.abc import Iterable

from unspin.record.model import SourceLine
from unspin.words import as_text

_MAX_SOURCE_BYTES = 4 << 20
_MAX_LINE_LENGTH = 200
# As in native/observer/python_line.c.
_PACKAGE = re.compile(r".*/(?:site|dist)-packages/([^/]+?)(?:\.py)?(?:/.*)?")
_PYTHONS_OWN = re.compile(r"<frozen (.*)>|<shim>|.*/lib(?:64)?/python3[^/]*/(.*?)(?:/_\w+)?(?:\.py)?")


def source_line(path: str, line: int) -> SourceLine:
    is_source = os.path.isabs(path) and os.path.isfile(path) and os.path.getsize(path) <= _MAX_SOURCE_BYTES
    linecache.checkcache(path)
    text = linecache.getline(path, line).strip()[:_MAX_LINE_LENGTH] if is_source else ""
    return SourceLine(file=path, line=line, text=as_text(text))


def package_of(path: str) -> str:
    return found[1] if (found := _PACKAGE.fullmatch(path)) else ""


def origin_of(stack: Iterable[tuple[str, int]]) -> tuple[SourceLine | None, str]:
    """Of files and lines, the innermost first: the line that the user would look at, and what it had called."""
    package = module = ""
    in_package = innermost = None
    for path, line in stack:
        if name := package_of(path):
            package, in_package = package or name, in_package or (path, line)
        elif own := _PYTHONS_OWN.fullmatch(path):
            innermost = innermost or (path, line)
            if module in ("", "threading", "queue") and not package:
                module = (own[1] or own[2] or "").replace("/", ".") or module
        else:
            return source_line(path, line), package or module
    found = in_package or innermost
    return found and source_line(*found), package or module
