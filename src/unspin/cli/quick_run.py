"""Starts the everyday forms of `unspin run` without importing Click, which would double the launch time."""

from unspin.launch.run import run
from unspin.machine.files import parse_number
from unspin.plan.planner import MAX_THREADS, Options


def run_if_simple(arguments: list[str]) -> None:
    """Returns only if the arguments need the full parser: other options, help, and every mistake."""
    threads, keep_threads, quiet = None, False, False
    while arguments and arguments[0].startswith("-"):
        flag, *arguments = arguments
        if flag == "--":
            break
        if flag in ("--quiet", "-q"):
            quiet = True
        elif flag == "--keep-threads":
            keep_threads = True
        elif flag == "--threads" and arguments and 1 <= (parse_number(arguments[0]) or 0) <= MAX_THREADS:
            threads = int(arguments.pop(0))
        else:
            return
    if arguments and not (threads and keep_threads):
        run(arguments, Options(threads, keep_threads), quiet)
