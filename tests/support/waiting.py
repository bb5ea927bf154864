"""Waits for a state, so that no test has to guess how long it takes to come."""

import time

TIMEOUT = 120


def wait_for(condition):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + TIMEOUT
    while not (found := condition()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.01)
    return found
