"""What unspin did to the program, and what that explains."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

from unspin.experiments.trial.inspection import Findings
from unspin.launch.openblas import Cure
from unspin.plan.config import KEEP
from unspin.plan.environment import THREADS
from unspin.plan.planner import Plan
from unspin.record.redaction import Redactor
from unspin.words import counted, file_name, listed


@dataclass
class Actions:
    """From the plan, and from the counters of the first run under unspin."""

    # None where the program has several processes: each sizes itself, and a worker may have taken its share.
    count_changed: bool | None
    count_reason: str
    obstacle: str | None = None  # why the native library could not be used
    regions: int = 0
    regions_run_by_caller: int = 0
    passed_through: int = 0
    pass_through_reasons: list[str] = field(default_factory=list)
    pass_through_causes: list[str] = field(default_factory=list)
    openblas: list[Cure] = field(default_factory=list)
    openblas_waits: int = 0
    settings: list[str] = field(default_factory=list)  # from a config
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, plan: Plan, findings: Findings, copies: int) -> Self:
        actions = cls(*_count_change(plan, findings.pooled_processes > copies), plan.runtime.obstacle)
        actions.warnings = list(plan.warnings)
        if config := plan.config:
            saved = [f"{each.name}={each.value}" for each in plan.settings if each.name in config.env]
            actions.settings = [f"runtime {plan.runtime.name}", *saved]
        if counts := findings.counts:
            actions.regions, actions.regions_run_by_caller = counts.regions, counts.regions_run_by_caller
            actions.passed_through, actions.pass_through_causes = counts.passed_through, counts.pass_through_causes
            actions.pass_through_reasons = list(counts.pass_through_reasons)
            actions.openblas = [cure._replace(library=file_name(cure.library)) for cure in counts.openblas]
            actions.openblas_waits = counts.openblas_waits
        return actions

    @property
    def changed_waits(self) -> bool:
        return bool(self.regions or self.openblas_waits)

    def facts(self) -> Iterator[tuple[str, str]]:
        if self.obstacle:
            yield "runtime", f"settings only: {self.obstacle}"
        elif self.regions or not self.passed_through:
            alone = f", {self.regions_run_by_caller:,} without waking a thread" if self.regions_run_by_caller else ""
            yield "OpenMP", f"unspin ran {counted(self.regions, 'region') if self.regions else 'no region'}{alone}"
        if self.passed_through:
            why = listed(self.pass_through_causes or self.pass_through_reasons, 3, "; ")
            yield "passed through", f"{counted(self.passed_through, 'region')}, to the program's own runtime ({why})"
        if cured := sum(cure.loops > 0 for cure in self.openblas):
            yield (
                "OpenBLAS",
                f"{counted(cured, 'copy', 'copies')} cured, {counted(self.openblas_waits, 'wait')} adapted",
            )
        yield from (("OpenBLAS", cure.describe(cure.library)) for cure in self.openblas if not cure.loops)
        state = {True: "changed", False: "unchanged", None: "may have changed"}[self.count_changed]
        yield "thread counts", f"{state}: {self.count_reason}"
        if self.settings:
            yield "config", ", ".join(self.settings)

    def redacted(self, redactor: Redactor) -> Self:
        return replace(
            self,
            count_reason=redactor.text(self.count_reason),
            obstacle=self.obstacle and redactor.text(self.obstacle),
            pass_through_causes=[],  # they name libraries and symbols
            openblas=[Cure("a copy", cure.loops, redactor.text(cure.refusal)) for cure in self.openblas],
            warnings=list(map(redactor.text, self.warnings)),
        )

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"openblas": [cure.to_dict() for cure in self.openblas]}


def _count_change(plan: Plan, has_workers: bool) -> tuple[bool | None, str]:
    if plan.threads:
        return True, f"{counted(plan.threads, 'thread')} per pool ({plan.threads_reason})"
    if changes := [setting.summary for setting in plan.settings if setting.changes_counts]:
        return True, ", ".join(changes)
    if plan.cpus:
        return True, f"the config's placement leaves {counted(len(plan.cpus), 'CPU')}"
    if has_workers and not any(each.name == THREADS and each.value == KEEP for each in plan.settings):
        return None, "several processes have pools, and workers start with their share of the CPUs"
    return False, plan.threads_reason
