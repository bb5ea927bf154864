"""The Python code that `unspin run` starts inside each of the program's interpreters."""

import os
import sys

# Goes first on PYTHONPATH. It holds a sitecustomize and one private package, so it hides nothing of the program's.
FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "site")


def load() -> None:
    """Imports the start-up package under the name that `unspin run` gives it, so that its state is shared."""
    if "_unspin_site" not in sys.modules:
        sys.path.append(FOLDER)
        try:
            __import__("_unspin_site")
        finally:
            sys.path.remove(FOLDER)
