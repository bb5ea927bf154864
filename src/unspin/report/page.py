"""Renders one offline HTML file. A template extends "base.html" and fills its `title` and `body` blocks."""

import jinja2
from markupsafe import Markup

from unspin.report.safe import printable_lines


def _finalize(value: object) -> object:
    return printable_lines(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def render_page(template: str, **values: object) -> str:
    """`template` names a file in report/templates. Every value is escaped."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("unspin.report"),
        autoescape=True,
        finalize=_finalize,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return templates.get_template(template).render(values)
