"""Tells the variables that unspin chose from those that the user did."""

import os

from unspin import native

# An environment where unspin is installed loads this file as each Python starts, so it imports nothing slow.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

DISABLE = "UNSPIN_DISABLE"
# A count, or "keep". Without it each process sizes its pools to its own budget.
THREADS = "UNSPIN_THREADS"
# NAME=VALUE+... for what the launcher exported. Readers also take a semicolon, but that needs quotes in a file.
EXPORTED = "UNSPIN_EXPORTED"
# NAME=VALUE;... for counts that one process gave its own pools. Children drop these as they start.
DEFAULTED = "UNSPIN_DEFAULTED"
STATS = "UNSPIN_STATS"
# Intel's or LLVM's runtime, where a config had the launcher preload it.
PRELOADED = "UNSPIN_PRELOADED"
# The folder that the launcher put first on PYTHONPATH.
STARTUP = "UNSPIN_STARTUP"
WORKERS = "UNSPIN_WORKERS"
PIN = "UNSPIN_PIN"
# Leaves OpenBLAS's code as it is.
KEEP_OPENBLAS = "UNSPIN_KEEP_OPENBLAS"
# Whoever started this process has settled what unspin does in it, if anything, so `unspin install` stays out.
PLANNED = "UNSPIN_PLANNED"
# The loader splits LD_PRELOAD at spaces and colons, expands dollars, and has no way to escape them.
UNUSABLE_IN_PRELOAD = frozenset(" :$\t\n")


def is_disabled(environ: "Mapping[str, str]") -> bool:
    return is_switched_on(DISABLE, environ)


def is_switched_on(name: str, environ: "Mapping[str, str]") -> bool:
    return environ.get(name, "").lower() not in ("", "0", "false", "no", "off")


def preloads(environ: "Mapping[str, str]") -> list[str]:
    return environ.get("LD_PRELOAD", "").replace(":", " ").split()


def user_environment(environ: "Mapping[str, str]") -> dict[str, str]:
    """`environ` for a program that is to get nothing from an enclosing `unspin run`, or from `unspin install`."""
    return without_plan(environ) | ({} if is_disabled(environ) else {PLANNED: "1"})


def with_plan(
    environ: "Mapping[str, str]", chosen: "Mapping[str, str]", library: str | None, startup: str | None
) -> dict[str, str]:
    """`environ` with our variables, runtime and start-up folder, marked so that `without_plan` undoes it."""
    result = {**environ, **chosen}
    if chosen:
        result[EXPORTED] = "+".join(f"{name}={value}" for name, value in chosen.items())
    theirs = preloads(environ)
    if library and library not in theirs:
        # Last, because sanitizers insist on being first, and a runtime that the user preloaded wins.
        result["LD_PRELOAD"] = ":".join([*theirs, library])
        if not _is_ours(library):
            result[PRELOADED] = library
    if startup:
        result["PYTHONPATH"] = os.pathsep.join(filter(None, (startup, environ.get("PYTHONPATH"))))
        result[STARTUP] = startup
    return result


def without_plan(environ: "Mapping[str, str]") -> dict[str, str]:
    """`environ` with the user's own variables alone."""
    result = dict(environ)
    result.pop(PLANNED, None)
    for marker in (EXPORTED, DEFAULTED):
        for choice in result.pop(marker, "").replace("+", ";").split(";"):
            name, _, value = choice.partition("=")
            # A value that changed since is somebody's own choice.
            if result.get(name) == value:
                del result[name]
    rival, startup = result.pop(PRELOADED, None), result.pop(STARTUP, None)
    _remove_entries(result, "LD_PRELOAD", preloads(result), lambda path: path == rival or _is_ours(path))
    # With a slash where the runtime has put it first again.
    folders = result.get("PYTHONPATH", "").split(os.pathsep)
    _remove_entries(result, "PYTHONPATH", folders, lambda path: path.removesuffix("/") == startup)
    return result


def _is_ours(library: str) -> bool:
    return os.path.basename(library) == native.RUNTIME


def _remove_entries(environ: dict[str, str], name: str, entries: list[str], unwanted: "Callable[[str], bool]") -> None:
    kept = [entry for entry in entries if not unwanted(entry)]
    if kept != entries:
        del environ[name]
        if kept:
            environ[name] = os.pathsep.join(kept)
