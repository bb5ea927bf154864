"""`unspin run`: plans for a command and starts it."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple, NoReturn

from unspin.launch.preload import python_path_for, runtime_for, startup_folder
from unspin.plan import describe
from unspin.plan.environment import DISABLE, is_disabled, user_environment
from unspin.plan.planner import Options, Plan, applicable_config, make_plan, wanted_runtime
from unspin.system.budget import read_budget
from unspin.system.program import execute, find_program, starting_environment
from unspin.system.topology import Cpus
from unspin.words import printable


class Launch(NamedTuple):
    program: str
    environ: dict[str, str]
    plan: Plan | None  # None when unspin is turned off

    @property
    def cpus(self) -> Cpus | None:
        """The affinity mask to start the program in, where the plan narrows it."""
        return self.plan.cpus if self.plan else None

    def describe(self) -> str:
        return describe.in_full(self.plan, self.environ) if self.plan else f"nothing changes: {DISABLE} is set"


def prepare(command: Sequence[str], options: Options, environ: Mapping[str, str]) -> Launch:
    """What `unspin run` would start, given the environment that it finds."""
    program = find_program(command[0], environ)
    user_environ = user_environment(environ)
    if is_disabled(environ):
        return Launch(program, user_environ, None)
    budget = read_budget(environ=user_environ)
    config = applicable_config(options, budget)
    runtime = runtime_for(wanted_runtime(config, user_environ), program, user_environ, command[1:])
    plan = make_plan(options, user_environ, budget, runtime, startup_folder(user_environ))
    planned = plan.apply(user_environ)
    if not runtime.libraries and (path := python_path_for(program, command, planned)):
        planned["PYTHONPATH"] = path
    return Launch(program, planned, plan)


def run(command: Sequence[str], options: Options, quiet: bool = False, stats_path: str | None = None) -> NoReturn:
    launch = prepare(command, options, starting_environment())
    if launch.plan:
        if not quiet:
            say(describe.one_line(launch.plan))
        for warning in launch.plan.warnings:
            say(f"warning: {warning}")
    if launch.cpus and sys.platform == "linux":
        try:
            os.sched_setaffinity(0, launch.cpus)
        except OSError as error:
            say(f"warning: the placement is not applied, since the system refuses it: {error.strerror}")
    if stats_path is None:
        execute(launch.program, command, launch.environ)

    from unspin.launch.stats import run_with_stats

    run_with_stats(launch.program, command, launch.environ, stats_path, say, quiet)


def say(message: str) -> None:
    try:  # noqa: SIM105 (contextlib is slow to import)
        os.write(2, os.fsencode(f"unspin: {printable(message)}\n"))
    except OSError:
        pass  # a closed stderr must not stop the program
