import shlex
from collections.abc import Iterator

from unspin.catalog import POOLS, VARIABLES, pools_reading
from unspin.record.model import Record
from unspin.rules._shared.measures import record_pools
from unspin.rules._shared.rule import Finding, Rule, Severity
from unspin.rules._shared.settings_seen import Settings, settings_seen
from unspin.rules._shared.spelling import likely_meant


def check(record: Record) -> Iterator[Finding]:
    present = record_pools(record)
    found: dict[str, Finding] = {}
    looked_at: list[dict[str, str]] = []
    for seen in settings_seen(record):
        if seen.variables not in looked_at:
            looked_at.append(seen.variables)
            for finding in (*_misspelled(seen), *_malformed(seen, record, present), *_overridden(seen, present)):
                found.setdefault(finding.summary, finding)
    yield from found.values()


def _finding(seen: Settings, names: list[str], summary: str, fix: str, severity: Severity = "warning") -> Finding:
    if place := seen.places.get(names[0]):
        fix = f"# In place of the setting made {place}:\n{fix}"
    evidence = tuple(map(seen.describe, names))
    return Finding(rule=RULE.name, severity=severity, summary=summary, evidence=evidence, fix=fix)


def _misspelled(seen: Settings) -> Iterator[Finding]:
    for name, value in seen.variables.items():
        if meant := likely_meant(name):
            fix = f"unset {shlex.quote(name)}"
            if meant not in seen.variables:
                fix += f"; export {meant}={shlex.quote(value)}"
            # Scripts that set every spelling they have heard of still get what they want.
            severity: Severity = "info" if seen.variables.get(meant) == value else "warning"
            yield _finding(seen, [name], f"No pool reads {name}; the variable is called {meant}.", fix, severity)


def _malformed(seen: Settings, record: Record, present: set[str]) -> Iterator[Finding]:
    for name, value in seen.variables.items():
        variable = VARIABLES.get(name)
        if variable is None or variable.values.accepts(value):
            continue
        if variable.has_other_uses and not present & {pool.name for pool in pools_reading(name)}:
            continue
        problem = f"is {value!r}" if value.strip() else "is empty"
        fix = f"export {name}={record.budget.threads}" if variable.role == "count" else f"unset {name}"
        yield _finding(seen, [name], f"{name} {problem}, but takes {variable.values.description}.", fix)


def _overridden(seen: Settings, present: set[str]) -> Iterator[Finding]:
    variables = seen.variables
    losers: dict[tuple[str, str], list[str]] = {}
    for pool in POOLS.values():
        if (winner := pool.count_from(variables)) is None:
            continue
        for variable in pool.count_variables:
            other = pool.count_from({variable.name: variables.get(variable.name, "")})
            # A maximum is meant to differ.
            if other and other[1] != winner[1] and not variable.is_maximum:
                losers.setdefault((winner[0], variable.name), []).append(pool.name)
    for (strong, weak), pools in losers.items():
        titles = " and ".join(POOLS[name].title for name in pools)
        summary = f"{strong}={variables[strong]} overrides {weak}={variables[weak]} for {titles}."
        # A library's own variable is often meant to win. That MKL's also sizes all of PyTorch takes people by surprise.
        severity: Severity = "warning" if "pytorch" in present.intersection(pools) else "info"
        yield _finding(seen, [strong, weak], summary, f"unset {strong}", severity)

    wanted, limit = POOLS["gnu-openmp"].count_from(variables), variables.get("OMP_THREAD_LIMIT", "")
    if wanted and VARIABLES["OMP_THREAD_LIMIT"].values.accepts(limit) and int(limit) < wanted[1]:
        summary = f"OMP_THREAD_LIMIT={int(limit)} overrides OMP_NUM_THREADS={wanted[1]}, so teams come up short."
        fix = f"unset OMP_THREAD_LIMIT; export OMP_NUM_THREADS={int(limit)}"
        yield _finding(seen, ["OMP_THREAD_LIMIT", "OMP_NUM_THREADS"], summary, fix)
    for spin in ("GOMP_SPINCOUNT", "KMP_BLOCKTIME"):
        if variables.get("OMP_WAIT_POLICY", "").lower() == "passive" and variables.get(spin, "0") not in ("0", ""):
            summary = f"{spin}={variables[spin]} overrides OMP_WAIT_POLICY=passive, so idle threads still spin."
            yield _finding(seen, [spin, "OMP_WAIT_POLICY"], summary, f"unset {spin}")
    for places in ("OMP_PLACES", "GOMP_CPU_AFFINITY"):
        if variables.get("OMP_PROC_BIND", "").lower() == "false" and variables.get(places):
            summary = f"OMP_PROC_BIND=false overrides {places}, so no thread is bound."
            yield _finding(seen, [places, "OMP_PROC_BIND"], summary, f"unset {places}", "info")


RULE = Rule(
    name="invalid-setting",
    title="A threading variable has no effect",
    what="A variable is misspelled, is empty, has an invalid value, or is overridden by another.",
    why="Most libraries silently ignore a bad setting, and start a thread for every CPU. A library's own variable wins "
    "over `OMP_NUM_THREADS`, and PyTorch obeys `MKL_NUM_THREADS` even when it is built without MKL.",
    fix="Correct or unset the variable that the finding names.",
    source="env.c in libgomp; openblas_env.c in OpenBLAS; ParallelCommon.cpp in PyTorch",
    check=check,
)
