"""Finds the pools that run more threads than the budget allows, for the two rules that name the limit."""

from collections.abc import Iterator

from unspin.catalog import POOLS, VARIABLES
from unspin.record.model import CpuBudget, PoolUse, Process, Record
from unspin.rules._shared import counts, cures, measures
from unspin.rules._shared.languages import advice
from unspin.rules._shared.rule import Finding, Severity
from unspin.system.allocation import SCHEDULERS
from unspin.words import counted, share

_NOTICEABLE_REGION_SECONDS = 0.1
_NOTICEABLE_CPU_SECONDS = 0.05
# SMT siblings can help a little, so they are a fault only where this share of the time is seen to be lost.
_SMT_LOSS = 0.25


def oversized_pools(record: Record, rule: str, limits: tuple[str, ...]) -> Iterator[Finding]:
    """For the processes whose budget is set by one of `limits`."""
    if not record.processes and record.budget.limited_by in limits:
        yield from _oversized_settings(record, rule)
    for process, use in measures.pools_in_use(record):
        budget, team = record.budget_of(process), measures.team_size(process, use)
        if team <= budget.threads or budget.limited_by not in limits or _is_two_fitting_pools(budget, use, team):
            continue
        # unspin leaves a team two members however few the CPUs.
        is_harmless = _runtime_sees_excess(team, budget) or (team == 2 and measures.is_openmp(use.pool))
        if not (is_harmless and cures.is_cheap(record, process, use.pool, team / budget.threads)):
            yield _finding(record, rule, process, use, team)


def _runtime_sees_excess(team: int, budget: CpuBudget) -> bool:
    """unspin's runtime knows the mask and the quota, but no scheduler, and counts SMT siblings as CPUs."""
    return budget.limited_by not in SCHEDULERS and not _fits_on_siblings(team, budget)


def _is_two_fitting_pools(budget: CpuBudget, use: PoolUse, team: int) -> bool:
    is_default = (budget.logical_cpus or 0) <= budget.threads
    return measures.has_two_pools(use.pool) and team <= 2 * budget.threads + 1 and is_default


def _finding(record: Record, rule: str, process: Process, use: PoolUse, team: int) -> Finding:
    budget = record.budget_of(process)
    spin = measures.spin_seconds(process, use)
    variables = measures.final_variables(record, process)
    sizing = measures.sizing_pool(process, use)
    is_own_count = measures.sizes_its_teams(sizing)
    chosen = POOLS[sizing].count_from(variables) if sizing in POOLS else None
    call = counts.overriding_call(record, process, use, budget.threads)
    is_default = not chosen and not call and team <= (budget.logical_cpus or 0)
    evidence = [
        f"{measures.pool_name(use)} ran {team} threads in {measures.process_name(process)}.",
        f"Its threads {measures.waiting(use)}.",
    ]
    if call:
        evidence.append(counts.describe_call(call))
    elif chosen and chosen[1] >= team:
        evidence.append(f"The count comes from {chosen[0]}={variables[chosen[0]]}.")
    elif is_own_count:
        whose = measures.title(sizing)
        evidence.append(f"The count is {whose}'s. Unless the program is given one, it follows the host's cores.")
    elif is_default:
        evidence.append(f"No variable sets the count, and the default follows the {budget.logical_cpus} logical CPUs.")
    else:
        evidence.append("No variable explains the count, so the program's own code asks for it.")
    if process.throttled_seconds:
        held = share(process.throttled_seconds, process.throttled_seconds + process.cpu_seconds)
        evidence.append(f"The quota held its threads back for about {held} of their time.")
    if spin >= 0.01:
        evidence.append(f"At least {share(spin, process.cpu_seconds)} of the process's CPU time went to spinning.")
    fix = counts.lower(record, process, use, budget.threads)
    if not (chosen or is_default or is_own_count or counts.is_set_in_code(record, process, use, budget.threads)):
        fix += f"\n# and lower any count in the code to {budget.threads}, such as {advice('count-in-code', process)}"
    is_sized = is_default and cures.sizes(record, process, sizing)
    folds = cures.folds(record, process, use.pool) and _runtime_sees_excess(team, budget)
    # Each member of ggml's has a step in every operation, so a folded team is still slower than a small one.
    by_folding = cures.steps(True, "lower the count:", fix) if is_own_count else cures.BY_FOLDING
    return Finding(
        rule=rule,
        severity=_severity(process, use, team, budget),
        summary=f"{measures.title(use.pool)} runs {team} threads on {_describe(budget)}.",
        evidence=tuple(evidence),
        fix=by_folding if folds else fix,
        cost_seconds=spin + max(use.wait_seconds, process.throttled_seconds),
        cured_by_run=folds or (is_sized and not (measures.is_openmp(use.pool) and team == 2)),
        pids=(process.pid,),
    )


def _severity(process: Process, use: PoolUse, team: int, budget: CpuBudget) -> Severity:
    sites = measures.sites_of(process, use)
    in_large_teams = sum(site.seconds for site in sites if site.team_max > budget.threads)
    if measures.has_brief_threads(use.pool):
        in_large_teams = use.cpu_seconds
    # On a loaded machine, threads that do next to nothing wait for long.
    is_brief = use.active_seconds < measures.BRIEF_SECONDS or use.cpu_seconds < _NOTICEABLE_CPU_SECONDS
    if is_brief and in_large_teams < _NOTICEABLE_REGION_SECONDS:
        return "info"
    if _fits_on_siblings(team, budget):
        lost = measures.spin_seconds(process, use) + use.wait_seconds
        return "warning" if lost >= _SMT_LOSS * (use.cpu_seconds + use.wait_seconds) else "info"
    return "warning"


def _fits_on_siblings(team: int, budget: CpuBudget) -> bool:
    return budget.limited_by in ("cores", "affinity") and team <= (budget.logical_cpus or 0)


def _describe(budget: CpuBudget) -> str:
    siblings = (budget.logical_cpus or 0) - budget.threads
    if budget.limited_by in ("cores", "affinity") and siblings > 0:
        return f"{budget.reason}; the other {counted(siblings, 'logical CPU')} share those cores"
    return budget.reason or counted(budget.threads, "CPU")


def _oversized_settings(record: Record, rule: str) -> Iterator[Finding]:
    """Without a run there are only the variables, and the defaults that they leave in force."""
    budget = record.budget
    counts = {
        name: int(value.partition(",")[0])
        for name, value in record.variables.items()
        if name.endswith("NUM_THREADS") and name in VARIABLES and VARIABLES[name].values.accepts(value)
    }
    has_pools = record.environment is None or bool(record.environment.runtimes)
    if excess := {name: count for name, count in counts.items() if count > budget.threads}:
        most = max(excess.values())
        yield Finding(
            rule=rule,
            severity="info" if _fits_on_siblings(most, budget) else "warning",
            summary=f"The variables ask for {most} threads on {_describe(budget)}.",
            evidence=tuple(f"{name}={record.variables[name]}" for name in excess),
            fix="\n".join(f"export {name}={budget.threads}" for name in excess),
        )
    elif has_pools and "OMP_NUM_THREADS" not in counts and (budget.logical_cpus or 0) > budget.threads:
        yield Finding(
            rule=rule,
            severity="info" if _fits_on_siblings(budget.logical_cpus or 0, budget) else "warning",
            summary=f"OpenMP and OpenBLAS will start {budget.logical_cpus} threads on {_describe(budget)}.",
            evidence=(f"OMP_NUM_THREADS is unset, and {budget.logical_cpus} logical CPUs are in the mask.",),
            fix=cures.BY_FOLDING if budget.limited_by == "quota" else f"export OMP_NUM_THREADS={budget.threads}",
            cured_by_run=True,
        )
