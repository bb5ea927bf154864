"""The `unspin` command group."""

import contextlib
import importlib
from collections.abc import Iterator
from typing import Any

import click

from unspin.version import __version__
from unspin.words import printable_lines

# Each names a module of this package that defines `command`.
_COMMANDS = (
    "compare",
    "run",
    "install",
    "uninstall",
    "status",
    "doctor",
    "top",
    "diff",
    "explain",
    "verify",
    "tune",
    "budget",
    "env",
)


@contextlib.contextmanager
def _spelling_out_mistakes() -> Iterator[None]:
    """Click repeats the argument that it refuses, terminal escapes and all."""
    try:
        yield
    except click.ClickException as error:
        vars(error).update(message=printable_lines(error.message))
        raise


class _LazyGroup(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _spelling_out_mistakes():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _spelling_out_mistakes():
            return super().invoke(ctx)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"unspin.cli.{cmd_name}").command
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def unspin() -> None:
    """Make numerical programs use their CPUs well, with no code change and the same results."""
