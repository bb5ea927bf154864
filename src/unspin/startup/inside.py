"""The start-up package for the API's use, under the name that `unspin run` gives it, so that its state is shared."""

import sys
from typing import TYPE_CHECKING

from unspin.startup import FOLDER

__all__ = ["budget", "controllers", "install", "libraries", "threads"]

if TYPE_CHECKING:
    from unspin.startup.site._unspin_site import budget, controllers, install, libraries, threads
else:
    if "_unspin_site" not in sys.modules:
        from importlib.machinery import PathFinder
        from importlib.util import module_from_spec

        _spec = PathFinder.find_spec("_unspin_site", [FOLDER])
        sys.modules["_unspin_site"] = module_from_spec(_spec)
        _spec.loader.exec_module(sys.modules["_unspin_site"])

    from _unspin_site import budget, controllers, install, libraries, threads
