"""Reduces records to traits that affect threading, and ranks those that differ by how often each is the cause."""

import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from unspin.catalog import POOLS, VARIABLES, pools_reading
from unspin.diagnosis.diagnosis import Diagnosis
from unspin.record.model import Record, pool_title
from unspin.rules._shared.measures import record_pools
from unspin.rules._shared.openmp_copies import installed_openmp
from unspin.rules._shared.rule import Finding
from unspin.words import file_name

# One run of each cannot tell a smaller ratio from noise.
_CLEARLY_SLOWER = 1.3
_NAMED_IN_A_FAULT = 20
_READ_BY_NOTHING = 25
# Below this weight a difference is listed, but not offered as a cause.
_LIKELY = 40
_RUNTIME_FILES = "runtime files loaded"
_VARIABLE_WEIGHTS = {"count": 90, "limit": 88, "dynamic": 82, "wait": 80, "binding": 80, "other": 55}
_OTHER_VARIABLE_WEIGHTS = {"LD_PRELOAD": 84, "UNSPIN_DISABLE": 84, "UNSPIN_THREADS": 84}
_WHY_BY_ROLE = {
    "count": "It sets how many threads a pool starts.",
    "limit": "It caps every team.",
    "dynamic": "It lets teams change size.",
    "wait": "It decides how long idle threads spin.",
    "binding": "It pins threads to CPUs.",
}
_ALLOCATOR = re.compile(r"lib((?:je|tc|mi)malloc|tbbmalloc_proxy)")
_CONDA_NAMES = {"pytorch": "torch", "py-xgboost": "xgboost", "xgboost-cpu": "xgboost"}
_BLAS = frozenset(pool.name for pool in POOLS.values() if pool.kind == "blas")


class Trait(NamedTuple):
    name: str
    value: str
    weight: int
    why: str = ""
    group: str = ""  # what a record has to cover for a missing trait to mean `absent`
    absent: str = "none"


class Traits(NamedTuple):
    by_name: dict[str, Trait]
    groups: frozenset[str]
    pools: set[str]


class Difference(NamedTuple):
    name: str
    values: dict[str, str]  # by label
    weight: int  # higher for a likelier cause
    why: str
    usual: str | None  # what more than half of three or more records have

    @property
    def likely(self) -> bool:
        return self.weight >= _LIKELY

    @property
    def unusual(self) -> list[str]:
        return [label for label, value in self.values.items() if self.usual not in (None, value)]


def find_differences(sides: Mapping[str, Diagnosis]) -> list[Difference]:
    all_ran = all(side.record.run for side in sides.values())
    traits = {label: _traits_of(side.record, side.findings, all_ran) for label, side in sides.items()}
    faults = " ".join(
        text
        for side in sides.values()
        for finding in side.findings
        if finding.severity != "info"
        for text in (finding.summary, *finding.evidence)
    )
    differences = {found.name: found for found in _differences(traits, faults)}
    if len(sides) == 2 and differences.keys() & {"OpenMP runtime", "BLAS"}:
        differences.pop(_RUNTIME_FILES, None)  # it would only say the same again
    return sorted(differences.values(), key=lambda found: (-found.weight, found.name))


def _differences(traits: Mapping[str, Traits], faults: str) -> Iterator[Difference]:
    examples = {name: trait for side in traits.values() for name, trait in side.by_name.items()}
    pools = set().union(*(side.pools for side in traits.values()))
    for name, example in examples.items():
        if not all(example.group in side.groups for side in traits.values()):
            continue
        values = {
            label: side.by_name[name].value if name in side.by_name else example.absent
            for label, side in traits.items()
        }
        ((commonest, count),) = Counter(values.values()).most_common(1)
        if count < len(values):
            usual = commonest if count > len(values) / 2 else None
            yield Difference(name, values, *_weigh(example, pools, faults), usual)


def _weigh(trait: Trait, pools: set[str], faults: str) -> tuple[int, str]:
    if trait.name not in VARIABLES:
        return trait.weight, trait.why
    if pools and not any(pool.name in pools for pool in pools_reading(trait.name)):
        return _READ_BY_NOTHING, "No pool that was found reads it."
    return trait.weight + (_NAMED_IN_A_FAULT if trait.name in faults else 0), trait.why


def find_outliers(sides: Mapping[str, Diagnosis], differences: list[Difference]) -> list[str]:
    """Those that differ from most of the others, the furthest first. A slow run counts as a difference."""
    scores: Counter[str] = Counter()
    for difference in [found for found in differences if found.likely] or differences:
        scores.update(dict.fromkeys(difference.unusual, difference.weight))
    if len(sides) > 2:
        scores.update(dict.fromkeys(slow_sides(sides), 100))
    return [label for label, _ in scores.most_common()]


def finished_times(sides: Mapping[str, Diagnosis]) -> dict[str, float]:
    """The wall times of the runs that came to a good end, since no others can be compared."""
    runs = {label: side.record.run for label, side in sides.items()}
    return {label: run.seconds for label, run in runs.items() if run and run.exit_code == 0 and run.ending == "exited"}


def slow_sides(sides: Mapping[str, Diagnosis]) -> dict[str, float]:
    """How many times longer than usual each clearly slow run took."""
    times = finished_times(sides)
    usual = statistics.median_low(times.values()) if times else 0
    return {
        label: time / usual
        for label, time in times.items()
        if usual and time > max(usual * _CLEARLY_SLOWER, usual + 0.1)
    }


def _traits_of(record: Record, findings: Sequence[Finding], use_loaded: bool) -> Traits:
    """With `use_loaded` false, the runtimes of a run are not compared with those that are merely installed."""
    found = [*_machine(record), *_variables(record)]
    groups = {""}
    if record.run and use_loaded:
        found += [*_loaded(record), *_behaviour(record, findings)]
        groups |= {"runtimes", "behaviour"}
    elif record.environment:
        found += _installed(record)
        groups.add("runtimes")
    elif record.run:
        found += _loaded(record)
        groups.add("runtimes")
    if record.environment:
        found += _packages(record)
        groups.add("packages")
    return Traits({trait.name: trait for trait in found}, frozenset(groups), record_pools(record))


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(set(names))) or "none"


def _machine(record: Record) -> Iterator[Trait]:
    budget = next((process.budget for process in record.processes if process.budget), record.budget)
    yield Trait("CPU budget", str(budget.threads), 95, "That many threads can run at once.")
    yield Trait("CPU quota", f"{budget.quota_cpus:g}" if budget.quota_cpus else "none", 86, "Most pools ignore it.")
    yield Trait("CPUs in the mask", str(budget.logical_cpus or "unknown"), 78, "Most pools start a thread for each.")
    yield Trait("efficiency cores", str(budget.efficiency_cores), 60, "A team waits for its slowest member.")
    yield Trait("CPU model", record.machine.cpu_model or "unknown", 42, "Speed and the length of a spin depend on it.")
    yield Trait("system", f"{record.machine.system} {record.machine.architecture}", 42)
    # The default limit grows with a machine's memory, so a large one says nothing.
    limit = min(filter(None, (budget.pids_max, budget.process_limit)), default=0)
    yield Trait("thread limit", str(limit) if 0 < limit <= 8192 else "none or high", 58, "Pools fail to start at it.")
    yield Trait("kernel", record.machine.release, 10)


def _variables(record: Record) -> Iterator[Trait]:
    """As the process that did the most work had them, since a wrapper or the program itself may have set some."""
    variables = dict(record.variables)
    if busiest := max(record.processes, key=lambda process: process.cpu_seconds, default=None):
        variables = dict(busiest.variables) if busiest.variables or busiest.observed else variables
        for event in record.events_of(busiest, "variable"):
            if event.value is None:
                variables.pop(event.name, None)
            elif not event.package:
                variables[event.name] = event.value
    for name, value in variables.items():
        role = VARIABLES[name].role if name in VARIABLES else ""
        weight = _VARIABLE_WEIGHTS.get(role) or _OTHER_VARIABLE_WEIGHTS.get(name, 45)
        yield Trait(name, value or "empty", weight, _WHY_BY_ROLE.get(role, ""), absent="unset")


def _runtimes(openmp: Sequence[str], blas: Iterable[str], others: Iterable[str]) -> Iterator[Trait]:
    why = "Each keeps and idles threads its own way."
    yield Trait("OpenMP runtime", _listed(map(pool_title, openmp)), 85, why, "runtimes")
    why = "Each has its own pool and kernels."
    yield Trait("BLAS", _listed(map(pool_title, blas)), 75, why, "runtimes")
    yield Trait("OpenMP copies", str(len(openmp)), 50, "Each copy keeps a pool of its own.", "runtimes")
    yield Trait("other pools", _listed(map(pool_title, others)), 48, "Pools compete for the same CPUs.", "runtimes")


def _installed(record: Record) -> Iterator[Trait]:
    assert record.environment
    blas = {runtime.pool for runtime in record.environment.runtimes if runtime.kind == "blas"}
    openmp = [runtime.pool for runtime in installed_openmp(record.environment)]
    yield from _runtimes(openmp, blas, record_pools(record) - blas - set(openmp))


def _loaded(record: Record) -> Iterator[Trait]:
    libraries = [library for process in record.processes for library in process.libraries]
    openmp = {library.path: f"{library.openmp}-openmp" for library in libraries if library.openmp}
    pools = {library.pool for library in libraries if library.pool and not library.openmp}
    yield from _runtimes(list(openmp.values()), pools.intersection(_BLAS), pools.difference(_BLAS))
    files = (file_name(library.name) for library in libraries if library.openmp or library.pool in _BLAS)
    yield Trait(_RUNTIME_FILES, _listed(files), 44, "Builds of one runtime can differ too.", "runtimes")
    allocators = (found[1] for library in libraries if (found := _ALLOCATOR.match(library.name)))
    yield Trait("allocator", _listed(allocators), 55, "Threads contend less in some.", "behaviour")


def _behaviour(record: Record, findings: Sequence[Finding]) -> Iterator[Trait]:
    on_unspin = any(process.on_unspin for process in record.processes)
    yield Trait("under unspin run", "yes" if on_unspin else "no", 89, "It replaces GNU OpenMP's pool.", "behaviour")
    if any(process.observed for process in record.processes):
        team = max((site.team_max for process in record.processes for site in process.sites), default=0)
        yield Trait("largest OpenMP team", str(team or "none seen"), 62, "", "behaviour")
    for finding in findings:
        if finding.severity != "info":
            yield Trait(f"fault: {finding.rule}", "found", 65, finding.summary, "behaviour", "not found")


def _packages(record: Record) -> Iterator[Trait]:
    assert record.environment
    if version := record.environment.python_version:
        yield Trait("Python", version, 15, group="packages", absent="unknown")
    for package in record.environment.packages:
        name = _CONDA_NAMES.get(package.name, package.name)
        value = " ".join(filter(None, (package.version, package.build, f"({package.manager})")))
        yield Trait(f"package {name}", value, 30, group="packages", absent="not installed")
