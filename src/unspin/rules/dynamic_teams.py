from collections.abc import Iterator

from unspin.catalog import VARIABLES
from unspin.record.model import Process, Record
from unspin.rules._shared import measures
from unspin.rules._shared.rule import Finding, Rule
from unspin.words import counted

_NAME = "OMP_DYNAMIC"
_LIMITS = tuple(name for name, variable in VARIABLES.items() if variable.role == "limit")
_CHECK = "# To see whether results depend on it:\nunspin verify -- YOUR_COMMAND"


def check(record: Record) -> Iterator[Finding]:
    shrunk = [_shrunk(record, process) for process in record.processes if any(s.short_calls for s in process.sites)]
    return measures.as_one(shrunk or _allowed_to_shrink(record))


def _is_on(variables: dict[str, str]) -> bool:
    return variables.get(_NAME, "").strip().lower() in ("true", "1", "yes", "on")


def _shrunk(record: Record, process: Process) -> Finding:
    sites = [site for site in process.sites if site.short_calls]
    worst = max(sites, key=lambda site: site.short_calls)
    variables = process.variables | measures.final_variables(record, process)
    causes = [name for name in _LIMITS if name in variables]
    by_variable = _is_on(variables) and bool(worst.dynamic_calls)
    causes += [_NAME] if by_variable else []
    evidence = [
        f"A region asked for {worst.short_requested} threads and got {worst.short_team}; "
        f"{worst.short_calls:,} of its {counted(worst.calls, 'call')} in {measures.process_name(process)} "
        f"came up short: {measures.site_name(worst)}.",
        *(f"{name}={variables[name]} allows that." for name in causes),
    ]
    if not causes and worst.dynamic_calls:
        evidence.append("The program turned dynamic teams on itself, so it may well expect this.")
    return Finding(
        rule=RULE.name,
        severity="error" if by_variable else "warning" if causes or not worst.dynamic_calls else "info",
        summary=f"{counted(sum(site.short_calls for site in sites), 'region')} ran on fewer threads than "
        "requested, so code that splits its work by the request may have skipped some.",
        evidence=tuple(evidence),
        fix=f"unset {' '.join(causes)}\n{_CHECK}" if causes else _CHECK,
        pids=(process.pid,),
    )


def _allowed_to_shrink(record: Record) -> Iterator[Finding]:
    exposed = [
        process
        for process in record.processes
        if any(library.openmp for library in process.libraries)
        and (_is_on(process.variables) or (_is_on(measures.final_variables(record, process)) and _ran_dynamic(process)))
    ]
    if exposed or (not record.processes and _is_on(record.variables)):
        watched = any(process.sites and not process.on_unspin for process in exposed)
        yield Finding(
            rule=RULE.name,
            severity="warning",
            summary=f"{_NAME} lets teams shrink when the machine is busy, and some libraries then skip work.",
            evidence=(f"{_NAME} is on.", *(["No team shrank during this run."] if watched else [])),
            fix=f"unset {_NAME}",
            pids=tuple(process.pid for process in exposed),
        )


def _ran_dynamic(process: Process) -> bool:
    return any(site.dynamic_calls for site in process.sites)


RULE = Rule(
    name="dynamic-teams",
    title="Teams are smaller than requested",
    what="A region got fewer threads than it asked for, or `OMP_DYNAMIC` allows that to happen.",
    why="oneDNN and XGBoost divide some work by the number of threads that they asked for. A smaller team leaves part "
    "of it undone, so the program gets faster and its results wrong. With `OMP_DYNAMIC` this follows the machine's "
    "load, so it comes and goes.",
    fix="Unset `OMP_DYNAMIC` and `OMP_THREAD_LIMIT`, and lower `OMP_NUM_THREADS` instead. `unspin verify` shows "
    "whether your results depend on them.",
    source="config/linux/proc.c in libgomp, src/common/dnnl_thread.hpp in oneDNN, and src/common/threading_utils.h in "
    "XGBoost",
    check=check,
)
