import click

from unspin.cli.install import chosen_target, python_option
from unspin.cli.output import print_line
from unspin.launch.installation import uninstall


@click.command("uninstall")
@python_option
def command(python: str | None) -> None:
    """Remove all that `unspin install` put into an environment."""
    target = chosen_target(python)
    removed = uninstall(target)
    for path in removed:
        print_line(f"removed {path}")
    print_line(f"unspin {'is off' if removed else 'was not installed'} in {target.prefix}")
