"""The start-up package for the API's use, under the name that `unspin run` gives it, so that its state is shared.

The one that is running may be another version's: that of the launcher, or of an `unspin install` before an upgrade.
Then the API takes its own, under another name.
"""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from unspin.startup import FOLDER, load

__all__ = [
    "HOOKS",
    "SIZED_BY_VARIABLE",
    "budget",
    "controllers",
    "guarded",
    "install",
    "libraries",
    "mkl",
    "numba_layers",
    "threads",
    "variables",
]


def _sources(package: Path) -> dict[str, bytes]:
    """With the files that load as part of it, and without the renaming that `unspin install` does."""
    paths = (*package.glob("*.py"), *package.parents[1].glob("*.py"), *package.parents[2].glob("catalog/*.py"))
    return {f"{path.parent.name}/{path.name}": path.read_bytes().replace(b" _unspin", b" unspin") for path in paths}


def _can_share() -> bool:
    load()
    ours, running = Path(FOLDER, "_unspin_site"), Path(os.path.realpath(sys.modules["_unspin_site"].__path__[0]))
    return running == ours.resolve() or _sources(running) == _sources(ours)


if TYPE_CHECKING or not _can_share():
    from unspin.startup.site._unspin_site import (
        HOOKS,
        SIZED_BY_VARIABLE,
        budget,
        controllers,
        guarded,
        install,
        libraries,
        mkl,
        numba_layers,
        threads,
        variables,
    )
else:
    from _unspin_site import (
        HOOKS,
        SIZED_BY_VARIABLE,
        budget,
        controllers,
        guarded,
        install,
        libraries,
        mkl,
        numba_layers,
        threads,
        variables,
    )
