"""Makes a running Python, which has loaded no pool yet, what it would be had `unspin run` started it.

`on_python_start` calls this at the first import that could bring a pool.
Several threads may do so at once. They follow one plan, and each of its changes can be made twice.
"""

import _imp
import os
import sys

from unspin import native, startup
from unspin.startup import handover

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from unspin.launch.run import Launch

# What the library works out for a rank. Under a preload, that is before Python copies the variables.
_SHARE_VARIABLES = ("UNSPIN_SHARE", "UNSPIN_MOST_THREADS", "UNSPIN_RANKS", "UNSPIN_WORKERS", "UNSPIN_PIN_WITHIN")
# The first is the one that holds: a later one may have seen its effects.
_plans: "list[tuple[dict[str, str], Launch]]" = []


def plan_and_enter(config_path: str | None) -> None:
    from unspin.startup.imports import StandardImports

    with StandardImports(leaves_none=True):
        if not _plans:
            before = dict(os.environ)
            _plans.append((before, _prepare(config_path, before)))
        before, launch = _plans[0]
        if launch.plan is None:
            return
        if launch.cpus:
            _narrow_threads(launch.cpus)
        _follow(before, launch)
        _load(launch.plan.runtime.libraries)
    start_hooks()


def start_hooks() -> None:
    if handover.is_disabled(os.environ):
        return
    if handover.PRELOAD in os.environ:
        _take_share()
    startup.load()
    sys.modules["_unspin_site"].start()


def _prepare(config_path: str | None, environ: dict[str, str]) -> "Launch":
    from unspin.errors import UnspinError
    from unspin.launch.run import prepare
    from unspin.plan.config_reading import read_found_config
    from unspin.plan.planner import Options

    try:
        config = read_found_config(config_path) if config_path else None
    except UnspinError:
        config = None  # `unspin status` reports it
    launch = prepare([sys.executable], Options(config=config), environ)
    if launch.plan and launch.plan.config is None:
        del launch.environ[handover.PLANNED]  # a child may start where there is one
    return launch


def _narrow_threads(cpus: tuple[int, ...]) -> None:
    import contextlib

    for thread in os.listdir("/proc/self/task") if sys.platform == "linux" else ():
        with contextlib.suppress(OSError):  # the thread has ended, or a seccomp filter refuses
            os.sched_setaffinity(int(thread), cpus)


def _follow(before: dict[str, str], launch: "Launch") -> None:
    """Makes the launcher's change to this process's variables, but for the entries that only a start needs."""
    for name in (before.keys() | launch.environ.keys()) - {"LD_PRELOAD", "PYTHONPATH"}:
        if name not in launch.environ:
            os.environ.pop(name, None)
        elif launch.environ[name] != before.get(name):
            os.environ[name] = launch.environ[name]


def _load(libraries: list[str]) -> None:
    for library in libraries:
        name = os.path.basename(library)
        if name == native.RELAY:
            # It reaches children only from the objects that are loaded by then.
            __import__("_posixsubprocess")
        if name != native.RUNTIME or not native.is_runtime_loaded():
            __import__("_ctypes").dlopen(library, os.RTLD_NOW | os.RTLD_GLOBAL)


def _take_share() -> None:
    # A new copy of this module has a new copy of the C environment.
    posix: Any = _imp.create_builtin(sys.modules["posix"].__spec__)  # type: ignore[arg-type]
    _imp.exec_builtin(posix)
    for name in _SHARE_VARIABLES:
        if (value := posix.environ.get(name.encode())) is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = os.fsdecode(value)
