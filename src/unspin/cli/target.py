"""Which environment `install`, `uninstall` and `status` mean."""

import os
import re
import shutil
import sys
from pathlib import Path

import click

from unspin.errors import UnspinError
from unspin.launch.installer import Target, target_of
from unspin.scan.interpreter import find_python

# What pipx and `uv tool` leave in the environment that they make for a command.
_TOOL_MARKS = ("pipx_metadata.json", "uv-receipt.toml")

python_option = click.option(
    "--python", metavar="PATH", help="The environment's Python, or its folder. By default the active one."
)


def chosen_target(python: str | None) -> Target:
    return target_of(find_python(_default_python() if python is None else python, folder_advice=""))


def _default_python() -> str:
    # As with pip, a command that is given by its path means the environment that it is in.
    on_path = shutil.which("unspin")
    is_on_path = on_path and os.path.realpath(on_path) == os.path.realpath(sys.argv[0])
    if not (is_on_path or _is_a_tools_own(Path(sys.prefix))):
        return sys.executable
    # uvx and `uv run --with` put the environments that they make ahead of the active one.
    path = os.pathsep.join(each for each in os.get_exec_path() if not _is_a_tools_own(Path(each).parent))
    if found := shutil.which("python", path=path) or shutil.which("python3", path=path):
        return found
    raise UnspinError("there is no python on PATH: activate an environment, or give --python PATH")


def _is_a_tools_own(prefix: Path) -> bool:
    # tox and nox tag their folders as caches too, but do not number them as uv does.
    is_in_uvs_cache = re.fullmatch(r"[a-z]+-v\d+", prefix.parent.name) and os.path.exists(prefix / "../../CACHEDIR.TAG")
    return bool(is_in_uvs_cache) or any(os.path.exists(prefix / mark) for mark in _TOOL_MARKS)
