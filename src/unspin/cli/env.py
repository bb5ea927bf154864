import os
import re
from typing import Any

import click

from unspin.cli.run import plan_flags, plan_options
from unspin.errors import UnspinError
from unspin.launch.preload import runtime_for, startup_folder
from unspin.launch.run import say
from unspin.plan.config import PROGRAM_RUNTIME
from unspin.plan.deployment import deploy, target_budget
from unspin.plan.deployment_formats import FORMATS, caveats, render
from unspin.plan.environment import DISABLE, is_disabled, user_environment
from unspin.plan.planner import applicable_config, make_plan, wanted_runtime
from unspin.plan.variables import MAX_THREADS
from unspin.system.budget import read_budget


def _parse_cpus(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    match = re.fullmatch(r"([0-9]*\.?[0-9]+)(m?)", text.strip())
    cpus = float(match[1]) / (1000 if match[2] else 1) if match else 0
    if not 0 < cpus <= MAX_THREADS:
        raise click.BadParameter(f"give a number of CPUs above 0 and up to {MAX_THREADS}, such as 4, 2.5 or 2500m.")
    return cpus


@click.command("env")
@click.option("--format", "format_name", type=click.Choice(list(FORMATS)), default="sh", show_default=True)
@click.option("--cpus", metavar="N", callback=_parse_cpus, help="Plan for a target with N CPUs, not for this shell.")
@click.option("--preload", is_flag=True, help="Add the runtime and workers' shares, by paths in this installation.")
@plan_flags
def command(format_name: str, cpus: float | None, preload: bool, **flags: Any) -> None:
    """Print the plan or the tuned settings as variables, to deploy without the launcher."""
    if is_disabled(os.environ):
        say(f"no settings: {DISABLE} is set")
        return
    options = plan_options(**flags)
    environ = user_environment(os.environ)
    # This shell's own settings are no more the target's than its CPUs are.
    user_environ = {} if cpus else environ
    budget = target_budget(cpus) if cpus else read_budget(environ=environ)
    config = applicable_config(options, budget)
    wanted = wanted_runtime(config, user_environ)
    runtime = runtime_for(wanted, None, environ)
    if preload and wanted == PROGRAM_RUNTIME:
        say("warning: nothing to preload: the config chooses the program's own runtime")
    elif preload and runtime.obstacle:
        raise UnspinError(f"--preload has nothing to add: {runtime.obstacle}")
    startup = startup_folder(environ) if preload else None
    plan = make_plan(options, user_environ, budget, runtime if preload else runtime._replace(path=None), startup)
    deployment = deploy(plan, options, user_environ, is_this_machine=not cpus)
    click.echo(os.fsencode(render(deployment, format_name)))  # the values' own bytes, whatever the terminal's encoding
    if config:
        say(f"using {config.source}")
    for note in (*deployment.notes, *caveats(deployment, format_name)):
        say(f"warning: {note}")
