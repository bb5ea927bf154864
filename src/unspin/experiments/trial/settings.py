"""One way to start the command."""

from collections.abc import Mapping, Sequence

import msgspec

from unspin.catalog import VARIABLES
from unspin.launch.run import Launch, prepare
from unspin.plan.config import OUR_RUNTIME, PROGRAM_RUNTIME, Config
from unspin.plan.planner import Options
from unspin.system.program import find_program
from unspin.system.subreaper import Invocation

Pairs = tuple[tuple[str, str], ...]

_FALSE_WORDS = ("", "false", "0", "no", "off", "n", "f", ".false.")
_RUNTIME_TITLES = {
    OUR_RUNTIME: "unspin's runtime",
    PROGRAM_RUNTIME: "own runtime",
    "intel": "Intel's runtime",
    "llvm": "LLVM's runtime",
}


class Settings(msgspec.Struct, frozen=True, omit_defaults=True):
    """With a `runtime`, the command starts as `unspin run` starts it from a config. Without, it starts directly."""

    runtime: str | None = None
    threads: int | None = None
    keep_threads: bool = False
    placement: str | None = None
    env: Pairs = ()
    unset: tuple[str, ...] = ()  # variables of the user's own
    params: Pairs = ()

    def with_env(self, variables: Mapping[str, str]) -> "Settings":
        return msgspec.structs.replace(self, env=tuple(sorted({**dict(self.env), **variables}.items())))

    def without(self, names: Sequence[str]) -> "Settings":
        return msgspec.structs.replace(self, unset=tuple(sorted({*self.unset, *names})))

    def config(self) -> Config:
        return Config(
            threads=self.threads,
            keep_threads=self.keep_threads,
            runtime=self.runtime or PROGRAM_RUNTIME,
            placement=self.placement,
            env=dict(self.env),
            params=dict(self.params),
        )

    def launch(self, command: Sequence[str], environ: Mapping[str, str]) -> Launch:
        kept = {name: value for name, value in environ.items() if name not in self.unset}
        if self.runtime is None:
            return Launch(find_program(command[0], kept), kept | dict(self.env), None)
        return prepare(command, Options(config=self.config()), kept)

    def invocation(self, command: Sequence[str], environ: Mapping[str, str], stdin: str) -> Invocation:
        launch = self.launch(command, environ)
        return Invocation(launch.program, command, launch.environ, launch.cpus, stdin)

    def describe(self) -> str:
        parts = [f"{name}={value}" for name, value in self.params]
        if self.runtime is None:
            dropped = [name for name in self.unset if name not in dict(self.env)]
            parts.append(f"yours without {', '.join(dropped)}" if dropped else "" if self.env else "as you run it")
        else:
            parts += [count_threads(self.threads) if self.threads else "", _RUNTIME_TITLES[self.runtime]]
            parts.append(f"placement {self.placement}" if self.placement else "")
        return ", ".join([*filter(None, parts), *(f"{name}={value}" for name, value in self.env)])


def count_threads(count: int) -> str:
    return f"{count} thread{'s' if count != 1 else ''}"


def variables_in(environ: Mapping[str, str], *roles: str) -> list[str]:
    return [name for name, variable in VARIABLES.items() if variable.role in roles and environ.get(name)]


def dynamic_variables(environ: Mapping[str, str]) -> list[str]:
    return [name for name in variables_in(environ, "dynamic") if environ[name].strip().lower() not in _FALSE_WORDS]


def shrinking_variables(environ: Mapping[str, str]) -> list[str]:
    """Those of the user's variables that let a team be smaller than a library asked for."""
    return [*dynamic_variables(environ), *variables_in(environ, "limit")]
