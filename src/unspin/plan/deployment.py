"""A plan as plain variables, for a program that starts without the launcher."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from unspin.catalog import COUNT_VARIABLES, OPENMP_COUNTS, POOLS, VARIABLES
from unspin.catalog.openmp import WEAK_OPENMP_COUNTS
from unspin.plan import environment
from unspin.plan.config import KEEP, PROGRAM_RUNTIME
from unspin.plan.planner import Options, Plan
from unspin.startup import handover
from unspin.system.budget import Budget
from unspin.system.files import format_cpu_list

(_OPENMP_COUNT,) = POOLS["gnu-openmp"].count_names
_SWITCHES = (environment.KEEP_OPENBLAS, environment.NO_FOLDING)


class Deployment(NamedTuple):
    variables: dict[str, str]
    cpus: int
    notes: tuple[str, ...]  # what the variables cannot say


def target_budget(cpus: float) -> Budget:
    """The budget of another machine, of which only its share of CPUs is known."""
    return Budget(threads=math.ceil(cpus), limited_by="cores")


def deploy(plan: Plan, options: Options, user_environ: Mapping[str, str], is_this_machine: bool) -> Deployment:
    """Counts are spelled out, unless our runtime goes along and can work them out where the program runs."""
    settings = {setting.name: setting.value for setting in plan.settings if setting.is_exported}
    own = {name: value for name, value in user_environ.items() if value and name in (*VARIABLES, *WEAK_OPENMP_COUNTS)}
    variables: dict[str, str] = {}
    counts: dict[str, str] = {}
    is_kept = {**user_environ, **settings}.get(environment.THREADS) == KEEP
    if plan.runtime.sizes_pools and (is_this_machine or is_kept):
        asked = {**user_environ, **settings}
        variables |= {name: asked[name] for name in (environment.THREADS, environment.WORKERS) if name in asked}
    elif not is_kept and _OPENMP_COUNT not in own:
        count = plan.threads or plan.budget.threads
        if options.workers and not options.threads:
            count = max(1, count // options.workers)
            settings.pop(_OPENMP_COUNT, None)
        yields = environment.THREADS not in {**user_environ, **settings} and own.keys() & WEAK_OPENMP_COUNTS
        counts = dict.fromkeys(_sizing_variables(own, sizes_openmp=not yields), str(count))
    variables |= counts
    variables |= {name: value for name, value in settings.items() if name in VARIABLES} | own
    variables |= {name: value for name, value in settings.items() if name in _SWITCHES}
    variables |= _raised_maximums(variables)
    if plan.startup:
        # Unmarked, a count would pass for the user's, and beat each worker's share.
        counted = {name: value for name, value in variables.items() if name in COUNT_VARIABLES and name not in own}
        variables |= _hand_over(plan, {} if options.threads or options.workers else counted, user_environ)
    notes = [*plan.warnings, *_notes(plan)]
    if counts and is_this_machine and not options.threads:
        notes.append(
            f"these counts belong to this machine, whose budget is {plan.budget.threads}. For another, give --cpus; "
            "--preload, `unspin install` and `unspin run` size pools where the program starts"
        )
    return Deployment(variables, plan.budget.threads, tuple(notes))


def _hand_over(plan: Plan, ours: Mapping[str, str], user_environ: Mapping[str, str]) -> dict[str, str]:
    paths = {name: user_environ[name] for name in ("LD_PRELOAD", "PYTHONPATH") if name in user_environ}
    added = handover.with_plan(paths, ours, plan.runtime.libraries, plan.startup)
    if not plan.runtime.libraries and (path := handover.python_path_for(["python"], added)):
        added["PYTHONPATH"] = path
    return dict(each for each in added.items() if each not in paths.items())


def _sizing_variables(environ: Mapping[str, str], sizes_openmp: bool) -> list[str]:
    """The fewest variables that size every pool which `environ` leaves at its default.

    A maximum is never one of them: the program's own call for more threads would then fail.
    """
    names, barred = ([_OPENMP_COUNT], ()) if sizes_openmp else ([], OPENMP_COUNTS)
    for pool in POOLS.values():
        usable = [each.name for each in pool.count_variables if not each.is_maximum and each.name not in barred]
        if usable and pool.linux and not pool.count_from(environ) and set(names).isdisjoint(usable):
            names.append(usable[0])
    return names


def _raised_maximums(variables: Mapping[str, str]) -> dict[str, str]:
    """For the pools that would refuse the count which `variables` gives them."""
    return {
        variable.name: str(choice[1])
        for pool in POOLS.values()
        if (choice := pool.count_from(variables))
        for variable in pool.variables
        if variable.stock_maximum and variable.stock_maximum < choice[1] and variable.name not in variables
    }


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
