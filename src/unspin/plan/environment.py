"""The variables through which a plan's options reach each process. startup/handover.py has those of the hand-over."""

from collections.abc import Mapping

from unspin.startup.handover import DISABLE as DISABLE
from unspin.startup.handover import PLANNED, without_plan
from unspin.startup.handover import is_disabled as is_disabled
from unspin.startup.handover import is_switched_on as is_switched_on

# A count, or "keep". Without it each process sizes its pools to its own budget.
THREADS = "UNSPIN_THREADS"
STATS = "UNSPIN_STATS"
WORKERS = "UNSPIN_WORKERS"
PIN = "UNSPIN_PIN"
# Leaves OpenBLAS's code as it is.
KEEP_OPENBLAS = "UNSPIN_KEEP_OPENBLAS"
# Runs each member of an OpenMP team on its own thread.
NO_FOLDING = "UNSPIN_NO_FOLDING"


def user_environment(environ: Mapping[str, str]) -> dict[str, str]:
    """`environ` for a program that is to get nothing from an enclosing `unspin run`, or from `unspin install`."""
    return without_plan(environ) | ({} if is_disabled(environ) else {PLANNED: "1"})
