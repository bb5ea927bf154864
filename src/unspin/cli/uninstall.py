import click

from unspin.cli.output import print_line
from unspin.cli.target import chosen_target, python_option
from unspin.launch.installer import uninstall


@click.command("uninstall")
@python_option
def command(python: str | None) -> None:
    """Remove all that `unspin install` put into an environment."""
    target = chosen_target(python)
    removed = uninstall(target)
    for path in removed:
        print_line(f"removed {path}")
    if inherited := chosen_target(target.python).inherited():
        print_line(f"unspin stays on in {target.prefix}, which also reads {inherited.pth}")
    else:
        print_line(f"unspin {'is off' if removed else 'was not installed'} in {target.prefix}")
