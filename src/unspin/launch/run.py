"""`unspin run`: plans for a command and starts it."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple, NoReturn

from unspin.launch.execute import execute, starting_environment
from unspin.launch.preload import library_for
from unspin.launch.program import find_program
from unspin.machine.budget import read_budget
from unspin.plan import describe
from unspin.plan.environment import DISABLE, is_disabled, user_environment
from unspin.plan.planner import Options, Plan, make_plan


class Launch(NamedTuple):
    program: str
    environ: dict[str, str]
    plan: Plan | None  # None when unspin is turned off

    def describe(self) -> str:
        return describe.in_full(self.plan) if self.plan else f"nothing changes: {DISABLE} is set"


def prepare(command: Sequence[str], options: Options, environ: Mapping[str, str]) -> Launch:
    """What `unspin run` would start, given the environment that it finds."""
    program = find_program(command[0], environ)
    user_environ = user_environment(environ)
    if is_disabled(environ):
        return Launch(program, user_environ, None)
    plan = make_plan(options, user_environ, read_budget(environ=user_environ), library_for(program, user_environ))
    return Launch(program, plan.apply(user_environ), plan)


def run(command: Sequence[str], options: Options, quiet: bool = False, stats_path: str | None = None) -> NoReturn:
    launch = prepare(command, options, starting_environment())
    if launch.plan:
        if not quiet:
            say(describe.one_line(launch.plan))
        for warning in launch.plan.warnings:
            say(f"warning: {warning}")
    if stats_path is None:
        execute(launch.program, command, launch.environ)

    from unspin.launch.stats import run_with_stats

    run_with_stats(launch.program, command, launch.environ, stats_path, report=None if quiet else say)


def say(message: str) -> None:
    try:  # noqa: SIM105 (contextlib is slow to import)
        os.write(2, os.fsencode(f"unspin: {message}\n"))
    except OSError:
        pass  # a closed stderr must not stop the program
