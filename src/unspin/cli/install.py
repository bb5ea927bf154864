import os
import shutil
import sys

import click

from unspin.cli.output import print_line
from unspin.launch.installation import Target, install, target_of
from unspin.launch.preload import library_for
from unspin.scan.interpreter import find_python

# What pipx and `uv tool` leave in the environment that they make for a command.
_TOOL_MARKS = ("pipx_metadata.json", "uv-receipt.toml")

python_option = click.option(
    "--python", metavar="PATH", help="The environment's Python, or its folder. By default the active one."
)


def chosen_target(python: str | None) -> Target:
    if python is None:
        # As with pip, a command that is given by its path means the environment that it is in.
        on_path = shutil.which("unspin")
        is_on_path = on_path and os.path.realpath(on_path) == os.path.realpath(sys.argv[0])
        is_tool = any(os.path.exists(os.path.join(sys.prefix, mark)) for mark in _TOOL_MARKS)
        active = "python" if shutil.which("python") else "python3"
        python = active if is_on_path or is_tool else sys.executable
    return target_of(find_python(python))


@click.command("install")
@python_option
def command(python: str | None) -> None:
    """Turn unspin on for every start of one environment's Python."""
    target = chosen_target(python)
    pth, *copied = install(target)
    print_line(f"wrote {pth}")
    print_line(f"wrote {target.package}{os.sep} ({len(copied)} files)")
    if obstacle := library_for(target.python, os.environ).obstacle:
        print_line(f"settings only: {obstacle}")
    print_line(f"unspin is on in {target.prefix}; `unspin status` tests it, and `unspin uninstall` undoes it")
