"""A deployment in each syntax that variables go into. Every value stays text, or is refused."""

import json
import shlex
from collections.abc import Callable, Iterator

from unspin.errors import UnspinError
from unspin.plan.deployment import Deployment

# What a shell's assignment, Compose or python-dotenv would not take as it stands.
_NEEDS_QUOTES = frozenset(" '\"\\$`;&|<>()#~")


def _sh(deployment: Deployment) -> Iterator[str]:
    for name, value in deployment.variables.items():
        yield f"export {name}={shlex.quote(value)}"


def _dotenv(deployment: Deployment) -> Iterator[str]:
    for name, value in deployment.variables.items():
        if _NEEDS_QUOTES.isdisjoint(value):
            yield f"{name}={value}"
        # python-dotenv undoes escapes within single quotes, and expands ${NAME} there.
        elif not any(part in value for part in ("'", "\\", "${")):
            yield f"{name}='{value}'"
        elif "$" not in value and "`" not in value:
            yield f"{name}={_double_quoted(value)}"
        else:
            raise UnspinError(
                f"{name}={value!r} has no dotenv form that a shell, Compose and python-dotenv all read as text: "
                "use --format sh, or --format env-file for `docker run`"
            )


def _env_file(deployment: Deployment) -> Iterator[str]:
    """Docker takes all that follows the equals sign as it stands."""
    for name, value in deployment.variables.items():
        yield f"{name}={value}"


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
    # Slurm's CPUs are otherwise SMT siblings, two to a core, and our counts are of cores.
    yield "#SBATCH --hint=nomultithread"
    # Some releases of srun do not inherit --cpus-per-task.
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
    "env-file": _env_file,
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


def caveats(deployment: Deployment, format_name: str) -> Iterator[str]:
    for name, value in deployment.variables.items():
        if format_name == "dotenv" and not _NEEDS_QUOTES.isdisjoint(value):
            yield f"{name} needs quotes, which `docker run --env-file` would keep: for that, use --format env-file"
