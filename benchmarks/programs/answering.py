"""The side of benchmarks/residents.py that runs in the measured process."""

import json
import os
import sys
from collections.abc import Callable

from benchmarks.workloads import Sample


def answer(run_once: Callable[[float, int], Sample]) -> None:
    """Says that set-up is over, then prints a sample for each line on stdin, which holds a time limit and repeats."""
    print(os.getpid(), flush=True)
    for line in sys.stdin:
        print(json.dumps(run_once(*json.loads(line))), flush=True)
