"""The `unspin` command starts other programs, and a sitecustomize is meant for those, not for its own Python.

A console script cannot give its Python a flag, so unspin-command.pth and unspin-command.start call this at every start.
It stands outside the package, so that no other process has imported `unspin` before its own path is complete.
"""

import os
import sys


def skip_customizing() -> None:
    """Does nothing in any other process."""
    words = sys.orig_argv[-len(sys.argv) :] if sys.argv[:1] == ["-m"] else sys.argv
    if words and os.path.basename(words[0]) in ("unspin", "-munspin", "unspin.exe"):
        for name in ("sitecustomize", "usercustomize"):
            sys.modules.setdefault(name, None)  # type: ignore[arg-type]
