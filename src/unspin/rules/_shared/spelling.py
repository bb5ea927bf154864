"""Recognises misspelled threading variables, without mistaking another program's for one."""

import difflib
import re

from unspin.catalog import VARIABLES
from unspin.catalog.others import LOOKALIKE_VARIABLES

_WAYS_TO_SAY_COUNT = ("THREADS", "NTHREADS", "NUMTHREADS", "MAXTHREADS", "THREADNUM", "THREADCOUNT", "MAXNUMTHREADS")
_WRONG_PREFIXES = {"OPENMP": "OMP", "GOMP": "OMP", "KMP": "OMP", "BLAS": "OPENBLAS", "OMP": "KMP"}
_LONGEST_NAME = 40


def likely_meant(name: str) -> str | None:
    """The variable that `name` is a slip for, if it is one."""
    if name in VARIABLES or len(name) > _LONGEST_NAME or re.fullmatch(LOOKALIKE_VARIABLES, name.upper()):
        return None
    prefix, rest = _split(name)
    best, best_score = None, 0.85
    for known, variable in VARIABLES.items():
        known_prefix, known_rest = _split(known)
        if prefix + rest == known_prefix + known_rest:
            return known
        score = 0.0
        if prefix == known_prefix:
            is_count = variable.role == "count" and rest in _WAYS_TO_SAY_COUNT
            score = max(_likeness(rest, known_rest), 0.9 if is_count else 0)
        elif rest and rest == known_rest:
            mixed_up = sorted(prefix) == sorted(known_prefix) or _WRONG_PREFIXES.get(prefix) == known_prefix
            score = 0.99 if mixed_up else _likeness(prefix, known_prefix)
        if score > best_score:
            best, best_score = known, score
    return best


def _split(name: str) -> tuple[str, str]:
    prefix, *rest = re.split(r"[^A-Z0-9]+", name.strip().upper())
    return prefix, "".join(rest)


def _likeness(first: str, second: str) -> float:
    return difflib.SequenceMatcher(None, first, second).ratio()
