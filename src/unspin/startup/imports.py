"""Lets unspin import the standard library inside a program that has a signal.py, or any such name, of its own.

None of the program's modules is run for us, and its own imports give what they would have given.
It also loads as part of the start-up package, in any Python from 3.8 on.
"""

import _thread
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NAMES: "frozenset[str]" = getattr(sys, "stdlib_module_names", frozenset())  # from Python 3.10 on
_PATH_FINDER: "Any" = sys.modules["_frozen_importlib_external"].PathFinder
_LIBRARY = os.path.dirname(getattr(os, "__file__", ""))
# For each thread that is inside a block, the names that it has had to look for.
_found: "dict[int, list[str]]" = {}
# The modules that we use and the program must not see.
_set_aside: "dict[str, Any]" = {}


def _is_standard_folder(folder: object) -> bool:
    if not isinstance(folder, str):
        return False
    name = os.path.basename(folder)
    is_archive = name.startswith("python") and name.endswith(".zip")
    return folder == _LIBRARY or is_archive or name in ("lib-dynload", "DLLs")


def _is_standard_file(path: str) -> bool:
    folder = os.path.dirname(path)
    return _is_standard_folder(folder) or (
        not folder.endswith("-packages") and _is_standard_folder(os.path.dirname(folder))
    )


def is_programs(name: str) -> bool:
    """Whether the program has imported a file of its own under this top-level name."""
    try:
        path = object.__getattribute__(sys.modules[name], "__file__")  # a lazy module stays unloaded
    except (KeyError, AttributeError):
        return False
    return isinstance(path, str) and not _is_standard_file(path)


def is_standard_name(name: str) -> bool:
    return name in _NAMES or not _NAMES


def _is_shadowed(name: str) -> bool:
    spec = _PATH_FINDER.find_spec(name)
    return bool(spec and spec.origin and not _is_standard_file(spec.origin))


def _take_out(names: "set[str]") -> "dict[str, Any]":
    keys = [key for key in list(sys.modules) if key.partition(".")[0] in names] if names else []
    return {key: module for key in keys if (module := sys.modules.pop(key, None)) is not None}


class _Finder:
    """Comes before the finder that reads sys.path. It stays, since removing it could make another thread skip that."""

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        found = _found.get(_thread.get_ident())
        if found is None or path is not None or not is_standard_name(name):
            return None
        spec = _PATH_FINDER.find_spec(name, [folder for folder in sys.path if _is_standard_folder(folder)])
        if spec:
            found.append(name)
        elif _NAMES and _is_shadowed(name):  # one that only other systems have
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return spec


_finder = _Finder()


class StandardImports:
    """In its block, this thread's imports of the standard library's names give the standard library.

    Afterwards those that would hide a file of the program's are set aside. With `leaves_none` all are, if no other
    thread can have seen them, since the program may yet add a folder to its path. As Python starts, it always will.
    """

    def __init__(self, leaves_none: bool = False) -> None:
        site_spec = getattr(sys.modules.get("site"), "__spec__", None)
        self._leaves_none = leaves_none or getattr(site_spec, "_initializing", False)
        # A frozen application finds its modules in ways of its own.
        is_usual = _LIBRARY in sys.path and _PATH_FINDER in sys.meta_path and not hasattr(sys, "frozen")
        self._is_idle = _thread.get_ident() in _found or not is_usual

    def __enter__(self) -> None:
        if self._is_idle:
            return
        if _finder not in sys.meta_path:
            sys.meta_path.insert(sys.meta_path.index(_PATH_FINDER), _finder)
        self._programs = _take_out(set(filter(is_programs, _NAMES.intersection(list(sys.modules)))))
        absent = {key for key in list(_set_aside) if "." not in key and key not in sys.modules and _is_shadowed(key)}
        sys.modules.update({key: each for key, each in list(_set_aside.items()) if key.partition(".")[0] in absent})
        _found[_thread.get_ident()] = list(absent)

    def __exit__(self, *_error: object) -> None:
        if self._is_idle:
            return
        found = [name for name in _found.pop(_thread.get_ident()) if not is_programs(name)]
        is_alone = not _thread._count()
        # There can be only one `threading`, which owns the main thread and our hook on new ones.
        hidden = {*found} - {"threading"} if self._leaves_none and is_alone else set()
        _set_aside.update(_take_out(hidden | set(filter(_is_shadowed, {*found} - hidden))))
        sys.modules.update(self._programs)
