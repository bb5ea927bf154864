"""A plan as plain variables, for a program that starts without the launcher, in each syntax that they go into."""

import json
import shlex
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from unspin.catalog import COUNT_VARIABLES, POOLS, VARIABLES
from unspin.errors import UnspinError
from unspin.plan import environment
from unspin.plan.config import KEEP, PROGRAM_RUNTIME
from unspin.plan.planner import Options, Plan
from unspin.system.budget import Budget
from unspin.system.files import format_cpu_list

_TIMEOUT = "OPENBLAS_THREAD_TIMEOUT"


class Deployment(NamedTuple):
    variables: dict[str, str]
    cpus: int
    notes: tuple[str, ...]  # what the variables cannot say


def target_budget(cpus: float) -> Budget:
    """The budget of another machine, of which only its share of CPUs is known."""
    return Budget(threads=max(1, int(cpus)), limited_by="cores")


def deploy(plan: Plan, options: Options, user_environ: Mapping[str, str], is_this_machine: bool) -> Deployment:
    """Counts are spelled out, unless our runtime goes along and can work them out where the program runs."""
    settings = {setting.name: setting.value for setting in plan.settings}
    own = {name: value for name, value in user_environ.items() if name in VARIABLES and value}
    variables: dict[str, str] = {}
    counts: dict[str, str] = {}
    is_kept = {**user_environ, **settings}.get(environment.THREADS) == KEEP
    if plan.runtime.sizes_pools and (is_this_machine or is_kept):
        asked = {**user_environ, **settings}
        variables |= {name: asked[name] for name in (environment.THREADS, environment.WORKERS) if name in asked}
    elif not is_kept and "OMP_NUM_THREADS" not in own:
        count = plan.threads or plan.budget.threads
        if options.workers and not options.threads:
            count = max(1, count // options.workers)
            settings.pop("OMP_NUM_THREADS", None)
        counts = dict.fromkeys(_sizing_variables(own), str(count))
    variables |= counts
    variables |= {name: value for name, value in settings.items() if name in VARIABLES} | own
    variables |= {name: value for name, value in settings.items() if name == environment.KEEP_OPENBLAS}
    # Unmarked, it would pass for the user's, and cut short the idle wait of a cured copy too.
    ours = {_TIMEOUT: settings[_TIMEOUT]} if plan.cures_openblas and _TIMEOUT in settings else {}
    is_asked_for = bool(options.threads or options.workers)
    if plan.startup and not is_asked_for:
        # Likewise a count, which would then beat each worker's share.
        ours |= {name: value for name, value in variables.items() if name in COUNT_VARIABLES and name not in own}
    paths = {name: user_environ[name] for name in ("LD_PRELOAD", "PYTHONPATH") if name in user_environ}
    added = environment.with_plan(paths, ours, plan.runtime.path, plan.startup)
    variables |= {name: value for name, value in added.items() if paths.get(name) != value}
    notes = [*plan.warnings, *_notes(plan)]
    if counts and is_this_machine and not options.threads:
        notes.append(
            f"these counts belong to this machine, whose budget is {plan.budget.threads}. For another, give --cpus; "
            "--preload, `unspin install` and `unspin run` size pools where the program starts"
        )
    return Deployment(variables, plan.budget.threads, tuple(notes))


def _sizing_variables(environ: Mapping[str, str]) -> list[str]:
    """The fewest variables that size every pool which `environ` leaves at its default."""
    names = ["OMP_NUM_THREADS"]
    for pool in POOLS.values():
        if pool.count_names and pool.linux and not pool.count_from(environ) and set(names).isdisjoint(pool.count_names):
            names.append(pool.count_names[0])
    return names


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


def _sh(deployment: Deployment) -> Iterator[str]:
    for name, value in deployment.variables.items():
        yield f"export {name}={shlex.quote(value)}"


def _dotenv(deployment: Deployment) -> Iterator[str]:
    # Plain values stay bare, since `docker run --env-file` would keep quotes as part of them.
    for name, value in deployment.variables.items():
        if shlex.quote(value) == value:
            yield f"{name}={value}"
        elif "'" not in value and "\\" not in value:
            yield f"{name}='{value}'"
        else:
            yield f"{name}={_double_quoted(value)}"


def _docker(deployment: Deployment) -> Iterator[str]:
    for name, value in deployment.variables.items():
        yield f"ENV {name}=" + _double_quoted(value).replace("$", "\\$")


def _k8s(deployment: Deployment) -> Iterator[str]:
    yield "env:"
    for name, value in deployment.variables.items():
        yield f"  - name: {name}"
        # A JSON string is a YAML string, and Kubernetes expands $(NAME) unless the dollar is doubled.
        yield f"    value: {json.dumps(value.replace('$', '$$'), ensure_ascii=False)}"


def _slurm(deployment: Deployment) -> Iterator[str]:
    yield f"#SBATCH --cpus-per-task={deployment.cpus}"
    # Some releases of srun do not inherit the line above.
    yield f"export SRUN_CPUS_PER_TASK={deployment.cpus}"
    yield from _sh(deployment)


def _systemd(deployment: Deployment) -> Iterator[str]:
    yield "[Service]"
    for name, value in deployment.variables.items():
        yield "Environment=" + _double_quoted(f"{name}={value}").replace("%", "%%")


def _double_quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


FORMATS: dict[str, Callable[[Deployment], Iterator[str]]] = {
    "sh": _sh,
    "dotenv": _dotenv,
    "docker": _docker,
    "k8s": _k8s,
    "slurm": _slurm,
    "systemd": _systemd,
}


def render(deployment: Deployment, format_name: str) -> str:
    for name, value in deployment.variables.items():
        if not value.isprintable():
            raise UnspinError(f"{name}={value!r} holds a line break or control character, and cannot be written safely")
    return "\n".join(FORMATS[format_name](deployment))
