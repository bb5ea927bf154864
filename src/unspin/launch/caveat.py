"""Says what of a command will keep its own runtime or its own count, as far as that can be known before it starts."""

import os
from collections.abc import Mapping

from unspin import tables
from unspin.system.files import parse_number


def why_llvm_keeps_its_regions(variables: Mapping[str, str]) -> str | None:
    """For code that is linked to LLVM's or Intel's OpenMP."""
    obstacles = (name for name, value in variables.items() if not _is_followed(name, value.lower()))
    return next((f"{name}={variables[name]} is set" for name in obstacles), None)


def llvm_caveat(executable: str | None, environ: Mapping[str, str]) -> str | None:
    """`executable` is the command's own, or a script's interpreter."""
    if not (reason := why_llvm_keeps_its_regions(environ)):
        return None
    folders = [os.path.join(prefix, "lib") for prefix in _environments(executable or "", environ)]
    libgomps = (os.path.realpath(os.path.join(folder, "libgomp.so.1")) for folder in folders)
    if any(os.path.basename(path).startswith(tables.KMP_FILES) for path in libgomps):
        return f"it runs no region of this environment's packages: their libgomp is really LLVM's, and {reason}"
    return f"code on LLVM's or Intel's OpenMP keeps that runtime: {reason}"


def count_caveat(program: str | None) -> str | None:
    """For the programs that no variable sizes."""
    name = os.path.basename(program or "")
    for known, option in tables.OWN_COUNT_PROGRAMS.items():
        if name.startswith(known[:-1]) if known.endswith("*") else name == known:
            return f"{name} keeps its own count, which {option} sets"
    return None


def _is_followed(name: str, value: str) -> bool:
    if name in tables.KMP_FOLLOWED_AS:
        return value.strip() in tables.KMP_FOLLOWED_AS[name]
    if name in tables.KMP_FOLLOWED_WITHOUT:
        mentions = (value.partition(option) for option in tables.KMP_FOLLOWED_WITHOUT[name])
        return all(before.endswith("no") for before, option, _ in mentions if option)
    is_its_own = name.startswith(tables.KMP_OWN_PREFIXES) and name not in tables.KMP_FOLLOWED
    return not (is_its_own or _shows_at_its_start(name, value))


def _shows_at_its_start(name: str, value: str) -> bool:
    """Foretells the obstacles that native/kmp/settings.c finds only in a runtime that has started."""
    if name == "KMP_LIBRARY":
        return bool(value) and "serial".startswith(value[: len("serial")])  # the runtime takes any abbreviation
    if name in ("OMP_NUM_THREADS", "OMP_PROC_BIND") and "," in value:
        items = [item.strip() for item in value.split(",")]
        is_item = _is_count if name == "OMP_NUM_THREADS" else ("master", "primary", "close", "spread").__contains__
        return len(items) > tables.MAX_LISTED_LEVELS or not all(map(is_item, items))
    return name == tables.KMP_TOOLS and bool(value.strip())


def _is_count(text: str) -> bool:
    return 0 < (parse_number(text.removeprefix("+")) or 0) < 2**31


def _environments(executable: str, environ: Mapping[str, str]) -> list[str]:
    programs = [executable]
    # A shell, `env` or `make` starts the Python that is first on PATH.
    if not os.path.basename(executable).startswith("python"):
        pythons = (os.path.join(folder, "python3") for folder in environ.get("PATH", "").split(os.pathsep))
        programs += [next(filter(os.path.isfile, pythons), ""), os.path.join(environ.get("CONDA_PREFIX", ""), "bin/")]
    return [os.path.dirname(os.path.dirname(program)) for program in programs if os.path.isabs(program)]
