"""Words a plan: one line for every launch, and the whole of it for --dry-run."""

from unspin.plan.planner import Plan


def one_line(plan: Plan) -> str:
    parts = ["adaptive OpenMP runtime" if plan.runtime.path else f"settings only ({plan.runtime.obstacle})"]
    if plan.threads:
        count = f"{plan.threads} thread{'s' if plan.threads != 1 else ''}"
        parts.append(f"{count} per pool ({plan.threads_reason}; --keep-threads changes no count)")
    parts += [setting.summary for setting in plan.settings if setting.summary]
    return ", ".join(parts)


def in_full(plan: Plan) -> str:
    runtime = f"preload {plan.runtime.path}" if plan.runtime.path else f"none, settings only: {plan.runtime.obstacle}"
    threads = f"{plan.threads} per pool (--keep-threads changes no count)" if plan.threads else "unchanged"
    rows = [
        ("budget", f"{plan.budget.threads}: {plan.budget.reason}"),
        ("threads", f"{threads}: {plan.threads_reason}"),
        ("runtime", runtime),
        *(("set", f"{setting.name}={setting.value}: {setting.reason}") for setting in plan.settings),
        *(("warning", warning) for warning in plan.warnings),
    ]
    return "\n".join(f"{label:8} {text}" for label, text in rows)
