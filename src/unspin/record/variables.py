"""Chooses the variables that a record may hold. The rest of an environment can be secret."""

import difflib
import functools
import os
import re
from collections.abc import Mapping

from unspin import native
from unspin.catalog import VARIABLES
from unspin.catalog.openmp import KMP_OWN_PREFIXES, KMP_TOOLS
from unspin.words import as_text

MAX_VALUE_LENGTH = 200
_MAX_VARIABLES = 100
# No pool reads these, but they set the budget or decide which runtime runs.
_RELATED = (
    *("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "LOKY_MAX_CPU_COUNT", "LD_PRELOAD"),
    *("UNSPIN_DISABLE", "UNSPIN_THREADS", "UNSPIN_KEEP_OPENBLAS", "UNSPIN_NO_FOLDING", "OMP_DISPLAY_AFFINITY"),
)
KNOWN_NAMES = frozenset((*VARIABLES, *_RELATED))
# How the names start that can make LLVM's runtime keep its regions. Their values may be paths, or another program's.
OBSTACLE_PREFIXES = (*KMP_OWN_PREFIXES, KMP_TOOLS)
_SWITCH = re.compile(r"\d{0,4}|true|false|on|off|yes|no", re.IGNORECASE)


@functools.lru_cache(maxsize=4096)
def is_threading_variable(name: str) -> bool:
    """True also for a near miss such as OMP_NUM_THREAD, so that the typo can be reported."""
    upper = name.upper()
    if upper in KNOWN_NAMES or upper.endswith(("_NUM_THREADS", "_MAX_THREADS")):
        return True
    return len(name) > 8 and bool(difflib.get_close_matches(upper, VARIABLES, n=1, cutoff=0.87))


def threading_variables(environ: Mapping[str, str]) -> dict[str, str]:
    kept = {name: value for name, value in sorted(environ.items()) if is_threading_variable(name)}
    for name in sorted(environ.keys() - kept.keys()):
        if name.startswith(OBSTACLE_PREFIXES):
            kept[name] = environ[name] if _SWITCH.fullmatch(environ[name]) else "(set)"
    if "LD_PRELOAD" in kept:
        # File names say which runtimes are forced in; their folders only name the user.
        names = [os.path.basename(path) for path in kept.pop("LD_PRELOAD").replace(":", " ").split()]
        if names := [name for name in names if name != native.OBSERVER]:
            kept["LD_PRELOAD"] = ":".join(names)
    return {as_text(name): as_text(value[:MAX_VALUE_LENGTH]) for name, value in list(kept.items())[:_MAX_VARIABLES]}
