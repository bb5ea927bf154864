"""The start-up package for the API's use, under the name that `unspin run` gives it, so that its state is shared."""

from typing import TYPE_CHECKING

from unspin.startup import load

__all__ = ["HOOKS", "SIZED_BY_VARIABLE", "budget", "controllers", "guarded", "install", "libraries", "threads"]

if TYPE_CHECKING:
    from unspin.startup.site._unspin_site import (
        HOOKS,
        SIZED_BY_VARIABLE,
        budget,
        controllers,
        guarded,
        install,
        libraries,
        threads,
    )
else:
    load()
    from _unspin_site import HOOKS, SIZED_BY_VARIABLE, budget, controllers, guarded, install, libraries, threads
