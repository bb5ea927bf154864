"""Writes the catalog's tables for the two readers that cannot import it: the C, and the launcher, which must be quick.

`make tables` runs this. Its files are committed, so that a build needs no Python. A test checks that they are current.
"""

import json
import sys
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path

from unspin.catalog import KMP_RUNTIMES, POOLS, VARIABLES, Pool, cpython, openmp, others

_NOTICE = "Written by `make tables` from src/unspin/catalog. Change the catalog, not this file."
_WIDTH = 118


class _Word(str):
    """C that is not a string."""


def _file_prefixes(*pools: Pool) -> tuple[str, ...]:
    return tuple(pattern.partition("*")[0] for pool in pools for pattern in pool.linux if "/" not in pattern)


def _idle_spin() -> dict[str, object]:
    (variable,) = (each for each in POOLS["openblas"].variables if each.short_spin)
    return {"OPENBLAS_TIMEOUTS": (variable.name, *variable.old_names), "OPENBLAS_SHORT_TIMEOUT": variable.short_spin}


def _named(module: object, names: str) -> dict[str, object]:
    return {name: getattr(module, name) for name in names.split()}


_KMP_RULES = "KMP_OWN_PREFIXES KMP_FOLLOWED KMP_FOLLOWED_AS KMP_FOLLOWED_WITHOUT MAX_LISTED_LEVELS"
_OBSERVERS_OFFSETS = "OBJECT_TYPE TYPE_SIZE CODE_FILE_NAME FRAME_INSTRUCTION CODE_TAGS"


def _for_the_launcher() -> dict[str, object]:
    return {
        **_named(openmp, f"WEAK_OPENMP_COUNTS STACK_VARIABLES {_KMP_RULES} KMP_TOOLS"),
        **_idle_spin(),
        "KMP_FILES": _file_prefixes(*(POOLS[name] for name in KMP_RUNTIMES)),
        "RISKY_SETTINGS": {name: variable.risk for name, variable in VARIABLES.items() if variable.risk},
        "OWN_COUNT_PROGRAMS": {name: option for pool in POOLS.values() for name, option in pool.programs.items()},
    }


def _for_the_c() -> dict[str, object]:
    pools, openblas = POOLS.values(), POOLS["openblas"]
    (polling_prefix,) = (pool.polling_prefix for pool in pools if pool.polling_prefix)
    return {
        **_named(openmp, "HARDWARE_SUBSETS BINDING_VARIABLES UNBOUND_WORDS STACK_VARIABLES"),
        **_named(openmp, f"MAX_KMP_RUNTIMES KMP_YES {_KMP_RULES}"),
        "SPIN_VARIABLES(each)": tuple(_Word(f'each("{name}")') for name in openmp.SPIN_VARIABLES),
        **_named(others, "CLOSED_PREFIXES CLOSED_FOLDER STATELESS_EXPORTS"),
        **_idle_spin(),
        "OPENBLAS_OWN_COUNTS": tuple(name for name in openblas.count_names if name != "OMP_NUM_THREADS"),
        "OPENBLAS_CHEAP_THREADS_PER_CPU": openblas.cheap_threads_per_cpu,
        **{f"{name.upper()}_FILES": _file_prefixes(POOLS[name]) for name in ("openblas", "onnxruntime", "julia")},
        # struct known_pool, in native/loader/known_pools.h.
        "KNOWN_POOLS": tuple(
            [pool.name_part, pool.export, _Word(f"{pool.count_kind.upper()}_COUNT"), pool.reads_at_load]
            for pool in pools
            if pool.name_part
        ),
        "THREAD_BUFFERS": tuple([part, mebibytes] for pool in pools for part, mebibytes in pool.buffers.items()),
        "HELD_TO_THE_CORES": tuple(pool.export for pool in pools if pool.fixed_teams and pool.export),
        "POLLING_PREFIX": polling_prefix,
        **{f"CPYTHON_{name}": offset for name, offset in _named(cpython, _OBSERVERS_OFFSETS).items()},
        # struct frame_layout, in native/observer/python_line.c.
        "CPYTHON_FRAME_LAYOUTS": tuple(
            [f"{version}.", each.top, each.top_within, each.code, each.previous]
            for version, each in cpython.FRAME_LAYOUTS.items()
        ),
    }


def _in_c(value: object) -> str:
    """A tuple is a bare sequence, a list is a struct, and a mapping is a struct for each key and each of its words."""
    if isinstance(value, Mapping):
        return _in_c(tuple([key, word] for key, words in value.items() for word in words))
    if isinstance(value, tuple | list):
        items = ", ".join(map(_in_c, value))
        return f"{{{items}}}" if isinstance(value, list) else items
    return value if isinstance(value, _Word) else "NULL" if value is None else json.dumps(value)


def _wrapped(text: str, joint: str) -> str:
    return f"{joint}\n    ".join(textwrap.wrap(text, _WIDTH - 4, break_long_words=False, break_on_hyphens=False))


def _in_python(name: str, value: object) -> str:
    if isinstance(value, Mapping):
        return f"{name} = {{\n{''.join(f'    {key!r}: {item!r},{chr(10)}' for key, item in value.items())}}}"
    return _wrapped(f"{name} = {value!r}", "")


def _file(head: str, lines: Iterable[str], tail: str = "") -> str:
    return "\n".join([head, *lines, tail])


def tables() -> dict[str, str]:
    """Each file's path in the checkout, and its text."""
    defines = (_wrapped(f"#define {name} {_in_c(value)}", " \\") for name, value in _for_the_c().items())
    constants = (_in_python(name, value) for name, value in _for_the_launcher().items())
    return {
        "native/base/tables.h": _file(
            f"// {_NOTICE}\n#pragma once\n\n// clang-format off", defines, "// clang-format on\n"
        ),
        "src/unspin/tables.py": _file(f'"""{_NOTICE}"""\n\n# fmt: off', constants),
    }


if __name__ == "__main__":
    for path, text in tables().items():
        Path(sys.argv[1], path).write_text(text)
