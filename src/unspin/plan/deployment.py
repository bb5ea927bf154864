"""A plan as plain variables, for a program that starts without the launcher."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from unspin.catalog import VARIABLES
from unspin.plan import environment
from unspin.plan.config import KEEP, PROGRAM_RUNTIME
from unspin.plan.planner import Options, Plan
from unspin.plan.pool_counts import sizing_variables
from unspin.system.budget import Budget
from unspin.system.files import format_cpu_list


class Deployment(NamedTuple):
    variables: dict[str, str]
    cpus: int
    notes: tuple[str, ...]  # what the variables cannot say


def target_budget(cpus: float) -> Budget:
    """The budget of another machine, of which only its share of CPUs is known."""
    return Budget(threads=max(1, int(cpus)), limited_by="cores")


def deploy(plan: Plan, options: Options, user_environ: Mapping[str, str]) -> Deployment:
    """No code of ours will size the pools or share between workers there, so every count is spelled out."""
    settings = {setting.name: setting.value for setting in plan.settings}
    own = {name: value for name, value in user_environ.items() if name in VARIABLES and value}
    variables: dict[str, str] = {}
    if {**user_environ, **settings}.get(environment.THREADS) == KEEP:
        variables |= {environment.THREADS: KEEP} if plan.runtime.sizes_pools else {}
    elif "OMP_NUM_THREADS" not in own:
        count = plan.threads or plan.budget.threads
        if options.workers and not options.threads:
            count = max(1, count // options.workers)
            settings.pop("OMP_NUM_THREADS", None)
        variables |= dict.fromkeys(sizing_variables(own), str(count))
    variables |= {name: value for name, value in settings.items() if name in VARIABLES} | own
    if plan.runtime.path:
        variables["LD_PRELOAD"] = ":".join([*environment.preloads(user_environ), plan.runtime.path])
    return Deployment(variables, plan.budget.threads, (*plan.warnings, *_notes(plan)))


def _notes(plan: Plan) -> Iterator[str]:
    if plan.config is None:
        return
    source = plan.config.source
    if plan.config.runtime != PROGRAM_RUNTIME and not plan.runtime.path:
        yield f'{source} is for the "{plan.config.runtime}" runtime; add --preload to include it'
    if plan.cpus:
        yield f"{source} also narrows the CPUs, which no variable can: use `taskset -c {format_cpu_list(plan.cpus)}`"
    elif plan.config.placement and not plan.budget.affinity:
        yield f"{source} also has placement {plan.config.placement}, which only `unspin run` can apply on the target"
    for name, value in plan.config.params.items():
        yield f"{source} was tuned with {name!r} at {value!r}, which is yours to give to the program"
