"""Where there is no library to do it: hands our folder on to the children that are Pythons, and to no others."""

from __future__ import annotations

import os
import sys

from . import around, handover

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NAME = "PYTHONPATH"


def hand_on_folder() -> None:
    # Windows starts children by other means, so there the entry stays.
    if os.name != "posix":
        return
    handover.take_back_folder(os.environ)
    # subprocess, multiprocessing and loky all start theirs through this.
    module: Any = __import__("_posixsubprocess")
    sys.modules.setdefault("_posixsubprocess", module)

    @around(module, "fork_exec")
    def start_child(fork_exec: Any, command: Any, *rest: Any) -> Any:
        words, entries = [os.fsdecode(word) for word in command], rest[4]
        environ = os.environ if entries is None else dict(os.fsdecode(each).partition("=")[::2] for each in entries)
        if (path := handover.python_path_for(words, environ)) is None:
            return fork_exec(command, *rest)
        if entries is not None:
            entries = [os.fsencode(f"{name}={value}") for name, value in {**environ, _NAME: path}.items()]
            return fork_exec(command, *rest[:4], entries, *rest[5:])
        os.putenv(_NAME, path)
        try:
            return fork_exec(command, *rest)
        finally:
            os.putenv(_NAME, os.environ[_NAME]) if _NAME in os.environ else os.unsetenv(_NAME)

    if hasattr(sys.modules.get("subprocess"), "_fork_exec"):
        vars(sys.modules["subprocess"])["_fork_exec"] = module.fork_exec
