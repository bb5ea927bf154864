"""Words a plan: one line for every launch, and the whole of it for --dry-run."""

from collections.abc import Iterator, Mapping

from unspin.plan.config import OUR_RUNTIME, PROGRAM_RUNTIME
from unspin.plan.planner import Plan
from unspin.plan.variables import own_counts
from unspin.system.files import format_cpu_list
from unspin.words import printable

_RUNTIME_TITLES = {
    OUR_RUNTIME: "adaptive OpenMP runtime",
    PROGRAM_RUNTIME: "the program's own OpenMP runtime",
    "intel": "Intel's OpenMP runtime",
    "llvm": "LLVM's OpenMP runtime",
}
_WHO_KEEPS_MORE = (
    "OpenMP has at least two. On unspin's runtime and under a quota, OpenMP keeps its own count and is folded, and "
    "OpenBLAS keeps its own if that is at most twice this one"
)
_UNDO_HINT = "--keep-threads changes no count"


def one_line(plan: Plan) -> str:
    runtime = plan.runtime
    parts = [f"settings only ({runtime.obstacle})" if runtime.obstacle else _RUNTIME_TITLES[runtime.name]]
    if runtime.path and runtime.caveat:
        parts[0] += f" ({runtime.caveat})"
    if plan.cures_openblas:
        parts.append("adaptive OpenBLAS waits")
    if plan.threads and runtime.count_caveat:
        parts.append(runtime.count_caveat)
    elif plan.threads:
        count = f"{plan.threads} thread{'s' if plan.threads != 1 else ''}"
        parts.append(
            f"{count} per pool{' where more would cost' * plan.some_keep_more} ({plan.threads_reason}; {_UNDO_HINT})"
        )
    if plan.cap:
        parts.append(plan.cap)
    if plan.cpus:
        parts.append(f"on CPUs {format_cpu_list(plan.cpus)}")
    parts += [setting.summary for setting in plan.settings if setting.summary]
    line = ", ".join(parts)
    if _UNDO_HINT not in line and (plan.cpus or any(setting.changes_counts for setting in plan.settings)):
        line += f" ({_UNDO_HINT})"
    return f"using {plan.config.source}: {line}" if plan.config else line


def in_full(plan: Plan, environ: Mapping[str, str]) -> str:
    return "\n".join(f"{label:8} {printable(text)}" for label, text in _rows(plan, environ))


def _rows(plan: Plan, environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    yield "budget", f"{plan.budget.threads}: {plan.budget.reason}"
    if plan.config:
        yield "config", plan.config.source
        for name, value in plan.config.params.items():
            yield "note", f"tuned with {name!r} at {value!r}, which is yours to give to the program"
    threads = f"{plan.threads} per pool ({_UNDO_HINT})" if plan.threads else "unchanged"
    yield "threads", f"{threads}: {plan.threads_reason}"
    if plan.threads and plan.runtime.count_caveat:
        yield "note", plan.runtime.count_caveat
    if plan.some_keep_more:
        yield "note", _WHO_KEEPS_MORE
    if plan.cap:
        yield "note", plan.cap
    if plan.cpus and plan.config:
        yield "CPUs", f"{format_cpu_list(plan.cpus)}: placement {plan.config.placement}"
    if plan.runtime.obstacle:
        yield "runtime", f"none, settings only: {plan.runtime.obstacle}"
    else:
        yield "runtime", f"preload {plan.runtime.path}" if plan.runtime.path else _RUNTIME_TITLES[plan.runtime.name]
    if plan.runtime.for_children:
        yield "note", f"the programs that it starts preload {plan.runtime.for_children}"
    if plan.runtime.path and plan.runtime.caveat:
        yield "note", plan.runtime.caveat
    for setting in plan.settings:
        yield "set", f"{setting.name}={setting.value}: {setting.reason}"
    if plan.startup:
        yield (
            "python",
            f"{plan.startup} starts in each Python: it sizes workers, and pools that have no variable",
        )
    chosen = {setting.name for setting in plan.settings}
    theirs = {name: value for name, value in environ.items() if name not in chosen}
    for (name, _), pools in own_counts(theirs).items():
        yield "yours", f"{name}={environ[name]} stays, and sizes {', '.join(pools)}"
    for warning in plan.warnings:
        yield "warning", warning
