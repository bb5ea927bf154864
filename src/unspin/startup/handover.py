"""Python's side of native/handover: writes a plan into an environment, and says whose each variable is.

It also loads as part of the start-up package, in any Python from 3.8 on, and at each start of an installed environment.
"""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, MutableMapping, Sequence

DISABLE = "UNSPIN_DISABLE"
# Whoever started this process has settled what unspin does in it, if anything, so `unspin install` stays out.
PLANNED = "UNSPIN_PLANNED"
# The libraries for each program that can take them: after the user's preloads, and before them.
PRELOAD = "UNSPIN_PRELOAD"
PRELOAD_FIRST = "UNSPIN_PRELOAD_FIRST"
# The folder of our sitecustomize.
STARTUP = "UNSPIN_STARTUP"
# NAME=VALUE+... for the variables that had to be exported.
EXPORTED = "UNSPIN_EXPORTED"
# The loader splits LD_PRELOAD at spaces and colons, expands dollars, and has no way to escape them.
UNUSABLE_IN_PRELOAD = frozenset(" :$\t\n")

_PLACEHOLDER = "UNSPIN_TAKEN_BACK"
# Before a library and after the folder, so that our entry differs from any that the program may set.
_LIBRARY_MARK, _FOLDER_MARK = "/.", os.sep
# Before that mark. To glibc's loader it leads to the root folder, and musl's passes over it as a missing file.
_FOR_GLIBC = "/$ORIGIN" + "/.." * 32
_RUNTIME = "libunspin.so"
_SANITIZERS = ("libasan", "libtsan", "libclang_rt")


def is_disabled(environ: "Mapping[str, str]") -> bool:
    return is_switched_on(DISABLE, environ)


def is_switched_on(name: str, environ: "Mapping[str, str]") -> bool:
    return environ.get(name, "").lower() not in ("", "0", "false", "no", "off")


def preloads(environ: "Mapping[str, str]", name: str = "LD_PRELOAD") -> "list[str]":
    return environ.get(name, "").replace(":", " ").split()


def asks_for_runtime(environ: "Mapping[str, str]") -> bool:
    """Whether a process in this environment was meant to start with unspin's runtime."""
    return any(map(_is_runtime, (*preloads(environ, PRELOAD), *preloads(environ))))


def exported(environ: "Mapping[str, str]") -> "dict[str, str]":
    """The variables that unspin exported. A value that has changed since is somebody's own choice."""
    marks = (mark.partition("=") for mark in environ.get(EXPORTED, "").split("+"))
    return {name: value for name, _, value in marks if environ.get(name) == value}


def exporting(environ: "Mapping[str, str]", chosen: "Mapping[str, str]") -> "dict[str, str]":
    """What to add to `environ` to export these variables as ours."""
    marks = "+".join(f"{name}={value}" for name, value in {**exported(environ), **chosen}.items())
    return {**chosen, EXPORTED: marks} if chosen else {}


def with_plan(
    environ: "Mapping[str, str]", chosen: "Mapping[str, str]", libraries: "Sequence[str]", startup: "str | None"
) -> "dict[str, str]":
    """`environ` for a program that can take the libraries. `without_plan` undoes it."""
    result = {**environ, **exporting(environ, chosen)}
    if startup:
        result[STARTUP] = startup
    if libraries:
        result[PRELOAD] = ":".join(libraries)
        # Last, because sanitizers insist on being first, and a runtime that the user preloaded wins.
        theirs = [environ["LD_PRELOAD"]] if "LD_PRELOAD" in environ else []
        result["LD_PRELOAD"] = ":".join([*theirs, *(_LIBRARY_MARK + path for path in libraries)])
    return result


def passed_on(environ: "Mapping[str, str]") -> "dict[str, str]":
    """`environ` for a static launcher, which may give our entries to a program of another libc."""
    ours = [_LIBRARY_MARK + path for name in (PRELOAD, PRELOAD_FIRST) for path in preloads(environ, name)]
    if not os.path.exists("/proc/self/maps"):  # where the loader finds a program's folder
        return dict(environ)
    entries = (_FOR_GLIBC + entry if entry in ours else entry for entry in environ["LD_PRELOAD"].split(":"))
    return {**environ, "LD_PRELOAD": ":".join(entries)}


def with_first_preload(environ: "Mapping[str, str]", library: str) -> "dict[str, str]":
    """Ahead of any runtime that the user preloads, but behind sanitizers."""
    result = dict(environ)
    earlier = [_LIBRARY_MARK + path for path in preloads(environ, PRELOAD_FIRST)]
    _remove_entries(result, "LD_PRELOAD", earlier.__contains__)
    entries = result["LD_PRELOAD"].split(":") if "LD_PRELOAD" in result else []
    place = 0
    while place < len(entries) and any(name in entries[place] for name in _SANITIZERS):
        place += 1
    entries.insert(place, _LIBRARY_MARK + library)
    return {**result, PRELOAD_FIRST: library, "LD_PRELOAD": ":".join(entries)}


def without_plan(environ: "Mapping[str, str]") -> "dict[str, str]":
    """`environ` with the user's own variables alone, and with doctor's observer if that is watching."""
    ours = {PLANNED, PRELOAD, STARTUP, EXPORTED, _PLACEHOLDER, *exported(environ)}
    result = dict(environ)
    libraries = [_LIBRARY_MARK + path for path in preloads(environ, PRELOAD)]
    # Also a runtime that was preloaded by hand, since two must not compete and a stock run has none.
    _remove_entries(result, "LD_PRELOAD", lambda path: path in libraries or _is_runtime(path))
    take_back_folder(result)
    return {name: value for name, value in result.items() if name not in ours}


def python_path_for(command: "Sequence[str]", environ: "Mapping[str, str]") -> "str | None":
    """Where there is no library: PYTHONPATH with our folder, if the command starts a Python that will take it back."""
    if not environ.get(STARTUP) or is_disabled(environ) or not _starts_python(command):
        return None
    theirs = [environ["PYTHONPATH"]] if "PYTHONPATH" in environ else []
    # An empty entry would be the working folder.
    return None if theirs == [""] else os.pathsep.join([environ[STARTUP] + _FOLDER_MARK, *theirs])


def take_back_folder(environ: "MutableMapping[str, str]") -> None:
    if STARTUP in environ:
        _remove_entries(environ, "PYTHONPATH", (environ[STARTUP] + _FOLDER_MARK).__eq__)


def _starts_python(command: "Sequence[str]") -> bool:
    words = iter(command)
    if not any(os.path.basename(word).lower().rstrip("0123456789.t") in ("python", "pypy") for word in words):
        return False
    for word in words:
        if not word.startswith("-"):
            break
        for flag in "" if word.startswith("--") else word[1:]:
            if flag in "IEScm":
                return flag in "cm"
            if flag in "WX":
                if word.endswith(flag):
                    next(words, None)
                break
    return True


def _is_runtime(library: str) -> bool:
    return os.path.basename(library) == _RUNTIME


def _remove_entries(environ: "MutableMapping[str, str]", name: str, is_ours: "Callable[[str], bool]") -> None:
    entries = environ.get(name, "").split(os.pathsep)
    kept = [entry for entry in entries if not is_ours(entry.replace(_FOR_GLIBC, "", 1))]
    if not kept:
        del environ[name]
    elif kept != entries:
        environ[name] = os.pathsep.join(kept)
