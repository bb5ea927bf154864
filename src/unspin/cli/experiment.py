"""What `compare`, `verify` and `tune` share: the options that describe a run, and how an experiment ends."""

import contextlib
import os
import signal
import stat
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

import click

from unspin.errors import UnspinError

if TYPE_CHECKING:
    from unspin.experiments.trial.runner import Progress

_Function = TypeVar("_Function", bound=Callable[..., None])
_INTERRUPTED = 130

_OPTIONS = (
    click.option("--check", "checks", multiple=True, metavar="REGEX", help="Compare only these matches in the output."),
    click.option(
        "--check-file", "check_files", multiple=True, metavar="GLOB", help="Compare these files, not the output."
    ),
    click.option("--rtol", type=float, metavar="X", help="The relative difference that counts as rounding."),
    click.option("--atol", type=float, metavar="X", help="The absolute difference that counts as rounding."),
    click.option("--until", metavar="REGEX", help="Stop each run at the first line that matches."),
    click.option("--duration", type=float, metavar="SECONDS", help="Stop each run after this long."),
    click.option("--timeout", type=float, metavar="SECONDS", help="Call a run hung after this long."),
    click.option("--prepare", metavar="COMMAND", help="Run this shell command before each run, to reset state."),
    click.option("--ready", metavar="REGEX", help="Measure from the first line that matches."),
    click.option("--load", metavar="COMMAND", help="Once a server is ready, measure and check this client."),
    click.argument("arguments", nargs=-1, required=True, type=click.UNPROCESSED, metavar="[--] COMMAND..."),
)
_TIMING_OPTIONS = (
    click.option("--objective", type=click.Choice(["time", "cpu"]), default="time", show_default=True),
    click.option("--metric", multiple=True, metavar="REGEX", help="Judge by the last figure printed that matches."),
    click.option("--maximize", is_flag=True, help="For the --metric before it, higher is better."),
    click.option("--copies", default=1, metavar="N", help="Run N copies together; {copy} is each one's number."),
)


def timing_options(function: _Function) -> _Function:
    """Gives a command the options that say what is measured."""
    for option in reversed(_TIMING_OPTIONS):
        function = option(function)
    return function


def run_options(function: _Function) -> _Function:
    """Gives a command `arguments`, and options that are named as the experiments' keywords."""
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def replayable_input() -> str:
    """Standard input where it is a file, which every run can read afresh."""
    path = os.path.realpath("/dev/stdin")
    return path if os.path.isfile(path) and not path.startswith("/dev/") else os.devnull


@contextlib.contextmanager
def experiment(redact: bool) -> Iterator["Progress"]:
    """Shows progress, and ends the present run's processes however unspin is told to stop."""
    from unspin.experiments.progress import TerminalProgress

    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    progress = TerminalProgress(is_private=redact)
    try:
        if os.path.exists("/dev/stdin") and stat.S_ISFIFO(os.stat("/dev/stdin").st_mode):
            progress.announce("a pipe cannot be read twice, so the runs get no input; redirect it from a file instead")
        yield progress
    except KeyboardInterrupt:
        raise UnspinError(
            "interrupted during the first runs, before there was anything to report", _INTERRUPTED
        ) from None
    except OSError as error:
        raise UnspinError(f"cannot go on: {error}") from None
    finally:
        progress.clear()
