"""Makes a running Python, which has loaded no pool yet, what it would be had `unspin run` started it."""

import os
import sys

from unspin import native, startup
from unspin.launch.installed import follow
from unspin.plan import environment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def plan_and_enter(config_path: str | None) -> None:
    import contextlib

    from unspin.errors import UnspinError
    from unspin.launch.run import prepare
    from unspin.plan.config import read_found_config
    from unspin.plan.planner import Options

    try:
        config = read_found_config(config_path) if config_path else None
    except UnspinError:
        config = None  # `unspin status` reports it
    launch = prepare([sys.executable], Options(config=config), os.environ)
    if launch.plan is None:
        return
    if launch.plan.config is None:
        del launch.environ[environment.PLANNED]  # a child may start where there is one
    if launch.cpus and sys.platform == "linux":
        for thread in os.listdir("/proc/self/task"):
            with contextlib.suppress(OSError):  # the thread has ended, or a seccomp filter refuses
                os.sched_setaffinity(int(thread), launch.cpus)
    follow(dict(os.environ), launch.environ)
    enter(launch.plan.runtime.path)


def enter(library: str | None) -> None:
    """Once the plan's variables are in place."""
    if environment.is_disabled(os.environ):
        return
    if library:
        _load(library)
    start_hooks()


def start_hooks() -> None:
    startup.load()
    sys.modules["_unspin_site"].start()


def _load(library: str) -> None:
    """Into the global scope, where libraries that load later find it first, as they would a preload."""
    core: Any = __import__("_ctypes")  # ctypes itself takes longer to import than all the rest
    everything = core.dlopen(None, os.RTLD_NOW)
    if os.path.basename(library) == native.RUNTIME and _defines(core, everything, "unspin_enable"):
        return  # perhaps another installation's, and two must not compete
    before = _c_environment(core, everything)
    core.dlopen(library, os.RTLD_NOW | os.RTLD_GLOBAL)
    # A rank claims its share as the library loads. Under a preload, that is before Python copies the variables.
    follow(before, _c_environment(core, everything))


def _defines(core: "Any", handle: int, name: str) -> bool:
    try:
        return bool(core.dlsym(handle, name))
    except OSError:
        return False


def _c_environment(core: "Any", everything: int) -> dict[str, str]:
    text = type(core._SimpleCData)("Text", (core._SimpleCData,), {"_type_": "z"})
    texts = type(core._Pointer)("Texts", (core._Pointer,), {"_type_": text})
    entries = texts.from_address(core.dlsym(everything, "environ"))
    found: list[str] = []
    while entries and (entry := entries[len(found)]) is not None:
        found.append(os.fsdecode(entry))
    return dict(entry.partition("=")[::2] for entry in found)
