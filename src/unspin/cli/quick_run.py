"""Starts the everyday forms of `unspin run` without importing Click, which would double the launch time."""

import os

from unspin.launch.run import run, say
from unspin.plan.config_reading import find_config
from unspin.plan.environment import is_disabled
from unspin.plan.planner import Options
from unspin.plan.variables import COUNT

_SWITCHES = ("--quiet", "-q", "--keep-threads", "--pin", "--no-config")
_COUNTS = ("--threads", "--workers")


def run_if_simple(arguments: list[str]) -> None:
    """Returns only if the arguments need the full parser: other options, help, and every mistake."""
    switches: set[str] = set()
    counts: dict[str, int] = {}
    while arguments and arguments[0].startswith("-"):
        flag, *arguments = arguments
        if flag == "--":
            break
        if flag in _SWITCHES:
            switches.add(flag)
        elif flag in _COUNTS and arguments and (count := COUNT.normalise(arguments.pop(0))):
            counts[flag] = int(count)
        else:
            return
    keep_threads, pin = "--keep-threads" in switches, "--pin" in switches
    if arguments and not (keep_threads and (counts or pin)):
        config = None
        if "--no-config" not in switches and not is_disabled(os.environ):
            config = find_config(warn=lambda warning: say(f"warning: {warning}"))
        options = Options(counts.get("--threads"), keep_threads, counts.get("--workers"), pin, config)
        run(arguments, options, quiet=bool(switches & {"--quiet", "-q"}))
