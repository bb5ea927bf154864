"""The Python code that `unspin run` starts inside each of the program's interpreters."""

import os

# Goes first on PYTHONPATH. It holds a sitecustomize and one private package, so it hides nothing of the program's.
FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "site")
