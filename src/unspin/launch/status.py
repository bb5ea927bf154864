"""`unspin status`: whether unspin is on in an environment, found by starting its Python."""

import json
import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

from unspin.errors import UnspinError
from unspin.launch import proof
from unspin.launch.counters import Counts, read_counts, shared_counters
from unspin.launch.installer import Target, installed_version, last_line, run_python
from unspin.launch.run import prepare
from unspin.plan import environment
from unspin.plan.config_reading import find_config
from unspin.plan.planner import Options, Plan
from unspin.startup.handover import without_plan
from unspin.words import counted, printable

_REINSTALL = "run `unspin install` again"


class Status(NamedTuple):
    environment: str
    reason: str | None = None  # why it is off
    version: str | None = None
    threads: int | None = None  # None where counts are kept
    config: str | None = None
    runtime: str | None = None  # what the plan says, where that is not our runtime
    team: int = 0
    counts: Counts | None = None
    warnings: tuple[str, ...] = ()

    @property
    def is_on(self) -> bool:
        return self.reason is None

    def to_dict(self) -> dict[str, object]:
        facts = {name: value for name, value in self._asdict().items() if name != "counts"}
        return {"on": self.is_on, **facts, "stats": self.counts and self.counts.to_dict()}

    def describe(self) -> str:
        if not self.is_on:
            return printable(f"unspin is off in {self.environment}: {self.reason}")
        rows = (f"  {label:9} {text}" for label, text in self._rows())
        return "\n".join(map(printable, [f"unspin {self.version} is on in {self.environment}", *rows]))

    def _rows(self) -> Iterator[tuple[str, str]]:
        yield "threads", f"{self.threads} for each pool, worked out as each process starts" if self.threads else "kept"
        if self.config:
            yield "config", self.config
        yield "OpenMP", self._proof()
        for cure in self.counts.openblas if self.counts else ():
            yield "OpenBLAS", cure.describe(os.path.basename(cure.library))
        yield from (("warning", warning) for warning in self.warnings)

    def _proof(self) -> str:
        if self.runtime or not self.counts:
            return f"not on unspin's runtime: {self.runtime}"
        if self.counts.passed_through:
            why = "; ".join(self.counts.pass_through_causes or self.counts.pass_through_reasons)
            return f"a test region passed through to the environment's own runtime: {why}"
        if not self.counts.regions:
            why = "its counters cannot be read" if self.team else "no library that could run a test region was found"
            return f"unspin's runtime is loaded, but {why}"
        if self.team:
            return f"a test region of {counted(self.team, 'thread')} ran on unspin's runtime"
        return f"{counted(self.counts.regions, 'test region')} of this environment's libraries ran on unspin's runtime"


def status_of(target: Target) -> Status:
    if inherited := target.inherited():
        status = status_of(inherited._replace(started_copy=None))
        return status._replace(warnings=(*status.warnings, f"it comes from {inherited.pth}, not from this environment"))
    if not target.has_start_up_file:
        return Status(target.prefix, "it is not installed there; `unspin install` turns it on")
    if (installed := installed_version(target)) is None:
        return Status(target.prefix, f"its files are damaged; {_REINSTALL}")
    version, is_current = installed
    plan, warnings = _expected_plan(target)
    if plan is None:
        return Status(target.prefix, f"it is installed, but {environment.DISABLE} is set", version)
    if not is_current:
        warnings.append(f"the environment's copy differs from this unspin; {_REINSTALL} to update it")
    output, errors, counts = _run_proof(target)
    try:
        seen = json.loads(last_line(output))
    except ValueError:
        return Status(target.prefix, f"its Python failed the test: {last_line(errors) or 'it crashed'}", version)
    # The copy has the library only where the unspin that made it had one.
    expects_library = plan.runtime.sizes_pools and (target.package / "lib").is_dir()
    if not seen["planned"] or (expects_library and not seen["loaded"]):
        return Status(target.prefix, f"it is installed, but did not start in that Python; {_REINSTALL}", version)
    runtime = None
    if not seen["loaded"]:
        chosen = plan.config and f'the config chooses "{plan.runtime.name}"'
        runtime = plan.runtime.obstacle or chosen or "the environment's copy has no native library"
    config = plan.config.source if plan.config else None
    return Status(target.prefix, None, version, seen["threads"], config, runtime, seen["team"], counts, (*warnings,))


def _expected_plan(target: Target) -> tuple[Plan | None, list[str]]:
    """With the warnings that `unspin run` would print, since an installation prints none."""
    config, warnings = None, list[str]()
    try:
        config = find_config(warn=warnings.append)
    except UnspinError as error:
        warnings.append(f"the config is ignored: {error}")
    plan = prepare([target.python], Options(config=config), os.environ).plan
    return plan, [*warnings, *(plan.warnings if plan else ())]


def _run_proof(target: Target) -> tuple[str, str, Counts | None]:
    environ = without_plan(os.environ)
    if sys.platform != "linux":
        result = run_python(target.python, proof.__file__, environ=environ)
        return result.stdout, result.stderr, None
    with shared_counters() as (address, memory):
        result = run_python(target.python, proof.__file__, environ=environ | {environment.STATS: address})
        return result.stdout, result.stderr, read_counts(memory)
