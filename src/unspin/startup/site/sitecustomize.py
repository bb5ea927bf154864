"""Starts unspin's import hooks, then steps aside for the sitecustomize that this one hides, if there is one.

Every Python under `unspin run` reads this file, so its syntax has to suit Python 2 as well.
"""

import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
_disabled = os.environ.get("UNSPIN_DISABLE", "").lower() not in ("", "0", "false", "no", "off")
try:
    if sys.version_info >= (3, 8) and not _disabled:
        __import__("_unspin_site").start()
finally:
    sys.path[:] = [_entry for _entry in sys.path if os.path.abspath(_entry) != _folder]
    sys.path_importer_cache.pop(_folder, None)
    _this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as _error:
        if getattr(_error, "name", "sitecustomize") != "sitecustomize":
            raise
        sys.modules["sitecustomize"] = _this  # the import that is running expects to find one
