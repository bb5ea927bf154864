"""unspin, as far as an environment without the package has it after `unspin install`.

`doctor`, `compare`, `tune`, `verify` and `watch` need the package itself: `pip install unspin`.
"""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from unspin.api import watcher
from unspin.api.enable import Enabled, enable
from unspin.api.limit import limit
from unspin.api.metrics import metrics
from unspin.api.pools import LoadedPool, budget, pools
from unspin.errors import UnspinError, UnspinWarning
from unspin.launch.readings import Metrics
from unspin.system.budget import Budget
from unspin.version import __version__ as __version__

__all__ = [
    "Budget",
    "Enabled",
    "LoadedPool",
    "Metrics",
    "UnspinError",
    "UnspinWarning",
    "budget",
    "enable",
    "limit",
    "metrics",
    "pools",
]


def __getattr__(name: str) -> object:
    raise AttributeError(f"this environment has only what `unspin install` gives; {name!r} needs `pip install unspin`")


def load_ipython_extension(shell: Any) -> None:
    from unspin.api.ipython import add_magic

    add_magic(shell, _watch_from_home)


class _Display:
    def __init__(self, outcome: watcher.Outcome) -> None:
        self._outcome = outcome

    def _repr_mimebundle_(self, **_options: object) -> Any:
        if self._outcome.data is not None:
            return json.loads(self._outcome.data)
        advice = "If unspin has moved, run `unspin install` again."
        return {"text/plain": f"Nothing was watched: {self._outcome.failure}. {advice}"}


@contextlib.contextmanager
def _watch_from_home() -> Iterator[_Display]:
    """A report takes libraries that this environment may lack, so the unspin that installed us makes it."""
    python = json.loads((Path(__file__).parents[1] / "origin.json").read_bytes())["python"]
    environ = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
    with watcher.watched(python, environ, watcher.DISPLAY) as outcome:
        yield _Display(outcome)


if __name__ == "__main__":
    raise SystemExit("this environment has only what `unspin install` gives; the commands need `pip install unspin`")
