"""Runs `unspin compare` on two examples. It times each as it is, under unspin and on one thread, and checks results.

Options go to `compare`.
"""

import os
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
CASES = {
    "A program alone, which takes turns between NumPy and SciPy": "-- python examples/track_state.py",
    "Two copies of a NumPy program at once": "--copies 2 -- python examples/solve_systems.py",
}

# As if this Python's environment were active.
environ = os.environ | {"PATH": os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])}
for title, arguments in CASES.items():
    print(f"\n# {title}\n$ unspin compare {arguments}", flush=True)
    command = [sys.executable, "-m", "unspin", "compare", *sys.argv[1:], *arguments.split()]
    if status := subprocess.call(command, cwd=CHECKOUT, env=environ, stdin=subprocess.DEVNULL):
        sys.exit(status)
