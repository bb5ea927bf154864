"""The --format, --output and --redact options that every reporting command shares."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import click

from unspin.errors import UnspinError
from unspin.report import FORMATS
from unspin.report.result import Result, Screen
from unspin.system.writing import check_writable, save_file
from unspin.words import printable

_Function = TypeVar("_Function", bound=Callable[..., None])


def output_options(function: _Function) -> _Function:
    """Gives a command the parameters `output_format`, `output_path` and `redact`, for `Output.choose`."""
    function = click.option(
        "--redact/--no-redact",
        default=None,
        help="Drop arguments, source lines, private symbols and paths, and user and host names. Markdown's default.",
    )(function)
    function = click.option("--output", "-o", "output_path", metavar="FILE", help="Write the report here.")(function)
    return click.option(
        "--format", "output_format", type=click.Choice(FORMATS), help="By default text, or what FILE's name implies."
    )(function)


def print_line(text: str) -> None:
    """For a line that holds a name, which a terminal must not read as commands."""
    click.echo(printable(text))


class Output(NamedTuple):
    format: str
    path: str | None
    redact: bool

    @classmethod
    def choose(cls, output_format: str | None, path: str | None, redact: bool | None = None) -> "Output":
        """Call this before the work, so that a mistyped path does not cost a long run."""
        path = None if path == "-" else path
        if path is not None:
            check_writable(path)
        suffix = os.path.splitext(path or "")[1].lower()
        output_format = output_format or next((name for name in FORMATS if suffix in FORMATS[name].suffixes), "text")
        return cls(output_format, path, FORMATS[output_format].is_for_sharing if redact is None else redact)

    def refuse_to_overwrite(self, *paths: str | None) -> None:
        for path in filter(None, paths):
            if self.path and os.path.realpath(self.path) == os.path.realpath(path):
                raise UnspinError(f"the report would overwrite {path}: give --output another name")

    @contextlib.contextmanager
    def keeping_stdout_clean(self) -> Iterator[None]:
        """Sends what programs print to stderr, where stdout is to carry JSON, Markdown or HTML."""
        if self.path is not None or self.format == "text":
            yield
            return
        saved = os.dup(1)
        os.dup2(2, 1)
        try:
            yield
        finally:
            os.dup2(saved, 1)
            os.close(saved)

    def write(self, result: Result, verbose: bool = False) -> None:
        screen = Screen() if self.path else Screen.of(sys.stdout)
        report = result.render(self.format, redact=self.redact, verbose=verbose, screen=screen)
        if self.path is None:
            encoding = sys.stdout.encoding if self.format == "text" else "utf-8"
            click.echo(report.encode(encoding, "backslashreplace"), nl=False)
            return
        try:
            save_file(self.path, report.encode(errors="backslashreplace"))
        except UnspinError as error:
            try:
                self._replace(path=None).write(result, verbose)
            except UnspinError:
                raise error from None
            raise UnspinError(f"{error}; the report was printed instead") from None
        click.echo(f"unspin: wrote {printable(self.path)}", err=True)
