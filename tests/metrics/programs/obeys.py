"""Runs each line of its input, and answers with the JSON of `answer`."""

import ctypes
import json
import os
import signal
import sys


def load():
    return ctypes.CDLL(os.environ["REGIONS_LIBRARY"])


def fork_worker(regions):
    """Returns once the worker has run them. It stays."""
    done, tell = os.pipe()
    if pid := os.fork():
        os.close(tell)
        assert os.read(done, 1)
        return pid
    load().run_regions(regions)
    os.write(tell, b".")
    while True:
        signal.pause()


for line in sys.stdin:
    answer = None
    exec(line)
    print(json.dumps(answer), flush=True)
