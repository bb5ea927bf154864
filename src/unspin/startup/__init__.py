"""The Python code that `unspin run` starts inside each of the program's interpreters."""

import os
import sys

# Goes first on a starting Python's path. It holds a sitecustomize and one private package, and so hides nothing.
FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "site")


def load() -> None:
    """Imports the start-up package under the name that `unspin run` gives it, so that its state is shared."""
    sys.path.append(FOLDER)
    try:
        __import__("_unspin_site")  # also waits for another thread that is importing it
    finally:
        sys.path.remove(FOLDER)
