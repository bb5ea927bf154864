"""Runs each line of its input, and answers with the JSON of `answer`."""

import ctypes
import json
import os
import signal
import sys
import time


def load():
    return ctypes.CDLL(os.environ["REGIONS_LIBRARY"])


def work():
    """Enough to show in /proc, which rounds user and system time down to 10 ms each."""
    end = time.thread_time() + 0.03
    while time.thread_time() < end:
        pass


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
