"""The `unspin` command group."""

import importlib

import click

from unspin.version import __version__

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


class _LazyGroup(click.Group):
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
