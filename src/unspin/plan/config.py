"""Saved settings: unspin.toml, or [tool.unspin] in pyproject.toml.

To plan from settings in memory, as `tune` does:

    config = Config(threads=2, runtime="program", env={"OMP_WAIT_POLICY": "PASSIVE"})
    launch = unspin.launch.run.prepare(command, Options(config=config), environ)
    # start launch.program in launch.environ, on the CPUs launch.cpus where that is not None
    write_config(config._replace(tuned_for=TunedFor.of(budget, command)), "unspin.toml")

Variables in `environ` are the user's own and win over the config.
`unspin.launch.preload.installed_runtimes` and `unspin.plan.placement.useful_placements` list what is worth trying.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from unspin.errors import UnspinError
from unspin.plan.config_search import FILE_NAME as FILE_NAME
from unspin.plan.config_search import MAX_BYTES, config_files, is_project_file
from unspin.system.budget import Budget
from unspin.system.files import open_without_waiting

OUR_RUNTIME = "unspin"
PROGRAM_RUNTIME = "program"
RIVAL_RUNTIMES = ("intel", "llvm")  # preloaded in place of the program's own
RUNTIMES = (OUR_RUNTIME, PROGRAM_RUNTIME, *RIVAL_RUNTIMES)
KEEP = "keep"


class TunedFor(NamedTuple):
    threads: int
    logical_cpus: int | None = None
    command: str | None = None  # a note for the reader

    @classmethod
    def of(cls, budget: Budget, command: Sequence[str] = ()) -> "TunedFor":
        import shlex

        return cls(budget.threads, budget.logical_cpus, shlex.join(command) or None)


class Config(NamedTuple):
    threads: int | None = None
    keep_threads: bool = False  # written as threads = "keep"
    runtime: str = OUR_RUNTIME  # one of RUNTIMES
    placement: str | None = None  # one of placement.PLACEMENTS
    env: Mapping[str, str] = MappingProxyType({})  # from config_format.ALLOWED
    params: Mapping[str, str] = MappingProxyType({})  # the user's own tuned parameters: shown, never applied
    tuned_for: TunedFor | None = None
    source: str = "the config"  # the file, for messages
    folding: bool = True

    def mismatch(self, budget: Budget) -> str | None:
        """Why these settings do not carry over to `budget`, if they do not."""
        if self.tuned_for is None:
            return None
        if self.tuned_for.threads != budget.threads:
            return f"it was tuned for a budget of {self.tuned_for.threads}, and this one is {budget.threads}"
        counts_on_siblings = self.placement or (self.threads or 0) > budget.threads
        then, now = self.tuned_for.logical_cpus, budget.logical_cpus
        if counts_on_siblings and then and now and then != now:
            return f"it was tuned for {then} logical CPUs, and this process has {now}"
        return None


def find_config(folder: str = ".", warn: Callable[[str], object] | None = None) -> Config | None:
    """The nearest config, from `folder` up to the root of its project. `warn` hears of those that are ignored."""
    path = nearest_trusted(folder, warn)
    return _parse(read_text(path, is_found=True), path) if path else None


def nearest_trusted(folder: str, warn: Callable[[str], object] | None = None) -> str | None:
    for path in config_files(folder):
        from unspin.plan.config_trust import distrust

        try:
            reason = distrust(path)
        except OSError as error:  # it has just been removed
            reason = error.strerror
        if reason is None:
            return path
        if warn:
            warn(f"{shown_path(path)} is ignored: {reason}")
    return None


def read_found_config(path: str) -> Config | None:
    """Ends a search that `nearest_config` has taken as far as this file."""
    return find_config(os.path.dirname(path))


def read_config(path: str) -> Config:
    """The config in this file, which may be a pyproject.toml. Whoever names a file trusts it."""
    if config := _parse(read_text(path), path):
        return config
    raise UnspinError(f"{path} has no [tool.unspin] table")


def _parse(text: str, path: str) -> Config | None:
    from unspin.plan.config_format import parse_config, parse_project

    return (parse_project if is_project_file(path) else parse_config)(text, shown_path(path))


def read_text(path: str, is_found: bool = False) -> str:
    """A file that `is_found`, and so was not named by the user, must still be one to trust once it is open."""
    from unspin.plan.config_trust import distrust_of_contents

    shown = shown_path(path)
    try:
        with open(path, "rb", opener=open_without_waiting if is_found else None) as file:
            if is_found and (reason := distrust_of_contents(path, file.fileno())):
                raise UnspinError(f"{shown} has just been replaced: {reason}")
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UnspinError(f"cannot read {shown}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise UnspinError(f"{shown} is larger than {MAX_BYTES >> 20} MiB, the limit for a config")
    try:
        if b"\0" not in data:  # UTF-16 with no byte order mark decodes, to NULs
            return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        pass
    raise UnspinError(f"{shown} is in another encoding than TOML's, such as UTF-16: save it as UTF-8")


def shown_path(path: str) -> str:
    folder, name = os.path.split(path)
    return name if os.path.isdir(folder) and os.path.samefile(folder, ".") else path


def write_config(config: Config, path: str | os.PathLike[str] = FILE_NAME) -> None:
    """Keeps what the user wrote in the file, and refuses settings that could not be read back."""
    from unspin.plan.config_editing import ConfigFile

    ConfigFile(path).save(config)
