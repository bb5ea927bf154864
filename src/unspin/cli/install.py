import os

import click

from unspin.cli.output import print_line
from unspin.cli.target import chosen_target, python_option
from unspin.launch.installer import install
from unspin.launch.preload import library_for


@click.command("install")
@python_option
def command(python: str | None) -> None:
    """Turn unspin on for every start of one environment's Python."""
    target = chosen_target(python)
    copied = install(target)
    print_line(f"wrote {target.pth}")
    print_line(f"wrote {target.start}")
    print_line(f"wrote {target.package}{os.sep} ({len(copied)} files)")
    if obstacle := library_for(target.python, os.environ).obstacle:
        print_line(f"settings only: {obstacle}")
    print_line(f"unspin is on in {target.prefix}; `unspin status` tests it, and `unspin uninstall` undoes it")
