"""busy WORK REST: a neighbour that computes and rests for so many seconds in turn, until its stdin closes."""

import select
import sys
import time


def dismissed(wait: float) -> bool:
    return bool(select.select([sys.stdin], [], [], wait)[0])


work, rest = map(float, sys.argv[1:])
print("started", flush=True)
while not dismissed(rest):
    end = time.monotonic() + work
    while time.monotonic() < end:
        pass
