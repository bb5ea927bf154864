"""Notices a run that has stopped getting anywhere, when no earlier run says how long it should take."""

import time
from collections.abc import Sequence

from unspin.experiments.trial.instance import Instance

_LOOK_SECONDS = 1.0
# A tree that computes, sleeps on a timer or waits for input may be healthy, and gets this many times as long.
_BUSY_FACTOR = 6
_IDLE_CPUS = 0.02


class StallWatch:
    """A run is alive while it prints, reads, writes, touches new memory or starts processes."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._looked = self._alive_at = self._busy_at = time.monotonic()
        self._signs: object = None
        self._cpu_seconds = 0.0

    def stall(self, instances: Sequence[Instance]) -> str | None:
        """What shows that the run is stuck, once something does."""
        if (now := time.monotonic()) < self._looked + _LOOK_SECONDS:
            return None
        trees = [child.tree for instance in instances for child in instance.children if not child.is_gone]
        signs, cpu_seconds = [tree.signs_of_life() for tree in trees], sum(tree.cpu_seconds() for tree in trees)
        if signs != self._signs or any(instance.silent_seconds < now - self._looked for instance in instances):
            self._alive_at = self._busy_at = now
        has_worked = cpu_seconds - self._cpu_seconds > _IDLE_CPUS * (now - self._looked)
        if has_worked or any(tree.awaits_the_outside() for tree in trees):
            self._busy_at = now
        self._looked, self._signs, self._cpu_seconds = now, signs, cpu_seconds
        if now - self._busy_at >= self._patience:
            return f"all its threads slept for {now - self._busy_at:.0f} s"
        if now - self._alive_at >= _BUSY_FACTOR * self._patience:
            return f"it neither printed, read, wrote nor allocated anything for {now - self._alive_at:.0f} s"
        return None
