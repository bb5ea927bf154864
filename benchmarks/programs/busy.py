"""busy WORK REST [PROCESSES]: neighbours that compute and rest for so many seconds in turn, until stdin closes."""

import os
import select
import sys
import time


def dismissed(wait: float) -> bool:
    return bool(select.select([sys.stdin], [], [], wait)[0])


work, rest = map(float, sys.argv[1:3])
processes = int(sys.argv[3]) if sys.argv[3:] else 1
if all(os.fork() for _ in range(processes - 1)):
    print(os.getpid(), flush=True)
while not dismissed(rest):
    end = time.monotonic() + work
    while time.monotonic() < end:
        pass
