"""Saved settings: unspin.toml, or [tool.unspin] in pyproject.toml.

To plan from settings in memory, as `tune` does:

    config = Config(threads=2, runtime="program", env={"OMP_WAIT_POLICY": "PASSIVE"})
    launch = unspin.launch.run.prepare(command, Options(config=config), environ)
    # start launch.program in launch.environ, on the CPUs launch.cpus where that is not None
    write_config(config._replace(tuned_for=TunedFor.of(budget, command)), "unspin.toml")

Variables in `environ` are the user's own and win over the config.
`unspin.launch.preload.installed_runtimes` and `unspin.plan.placement.useful_placements` list what is worth trying.
"""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from unspin.system.budget import Budget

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
