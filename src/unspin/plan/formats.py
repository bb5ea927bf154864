"""Writes a deployment's variables in the syntax of each place that they are pasted into."""

import json
import shlex
from collections.abc import Callable, Iterator

from unspin.errors import UnspinError
from unspin.plan.deployment import Deployment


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
