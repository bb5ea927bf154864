from collections.abc import Iterator

from unspin.catalog import VARIABLES
from unspin.record.model import Event, Process, Record
from unspin.rules._shared import measures
from unspin.rules._shared.rule import Finding, Rule
from unspin.words import counted

_NO_BINDING = ("", "false", "none", "disabled")


def check(record: Record) -> Iterator[Finding]:
    yield from measures.as_one(_narrowed_after_sizing(record))
    yield from measures.as_one(finding for process in record.processes for finding in _bound_by_openmp(record, process))


def _narrowings(record: Record, process: Process) -> list[Event]:
    masks = record.events_of(process, "mask")
    return [event for event in masks if event.value == "self" and event.number < (process.start_cpus or 0)]


def _narrowed_after_sizing(record: Record) -> Iterator[Finding]:
    for process, use in measures.pools_in_use(record):
        team = measures.team_size(process, use)
        runtimes = {library.name for library in process.libraries if library.openmp}
        loaded = next((library.loaded for library in process.libraries if library.name == use.library), 0.0)
        late = [event for event in _narrowings(record, process) if event.time > loaded and event.name not in runtimes]
        cpus = use.cpus or (late[-1].number if late else team)
        # Without an event, a parent or a tool narrowed it: that shows as a team which fitted the mask it began with.
        was_narrowed = bool(late) or (
            team <= (process.start_cpus or 0) and use.active_seconds >= measures.BRIEF_SECONDS
        )
        if not was_narrowed or team <= cpus or _binding(record, process):
            continue
        yield Finding(
            rule=RULE.name,
            severity="warning",
            summary=f"The CPU mask narrowed after {measures.title(use.pool)} sized its pool, so {team} threads share "
            f"{counted(cpus, 'CPU')}.",
            evidence=(
                f"{measures.process_name(process, 'Process')} started with {counted(process.start_cpus or 0, 'CPU')}.",
                *(f"Its mask was set to {counted(e.number, 'CPU')} {measures.moment(e)}." for e in late[-1:]),
                f"{measures.pool_name(use)} used {use.cpu_seconds:.2f} s of CPU and waited {use.wait_seconds:.2f} s.",
            ),
            fix=f"{measures.limit_pool(use.pool, cpus)}\n# or narrow the mask before the imports, as taskset does",
            cost_seconds=use.wait_seconds + measures.spin_seconds(process, use),
            cured_by_run=use.pool == "gnu-openmp" and not process.on_unspin,
            pids=(process.pid,),
        )


def _binding(record: Record, process: Process) -> dict[str, str]:
    variables = measures.final_variables(record, process)
    if variables.get("OMP_PROC_BIND", "").strip().lower() == "false":
        return {}
    return {
        name: value
        for name, value in variables.items()
        if name.startswith(("OMP_", "GOMP_", "KMP_"))
        and name in VARIABLES
        and VARIABLES[name].role == "binding"
        and value.strip().lower() not in _NO_BINDING
    }


def _bound_by_openmp(record: Record, process: Process) -> Iterator[Finding]:
    """Binding is a fair choice for OpenMP's own threads. The fault is what else inherits the first one's place."""
    binding, before = _binding(record, process), process.start_cpus or 0
    runtimes = [library.name for library in process.libraries if library.openmp]
    if not binding or not runtimes:
        return
    children = [c for c in record.processes if c.parent == process.pid and 0 < (c.start_cpus or 0) < before]
    pools = [
        use
        for use in process.pools
        if use.library and not measures.is_openmp(use.pool) and use.cpus and use.cpus < min(use.busy_threads, before)
    ]
    if not children and not pools:
        return
    pins = [event for event in _narrowings(record, process) if event.name in runtimes]
    evidence = [
        f"{', '.join(f'{name}={value}' for name, value in binding.items())} turns OpenMP's binding on.",
        *(f"{pin.name} pinned the thread to {counted(pin.number, 'CPU')} {measures.moment(pin)}." for pin in pins[:1]),
        *(
            f"Its child, {measures.process_name(c)}, started with {c.start_cpus} of {before} CPUs."
            for c in children[:3]
        ),
        *(
            f"{use.busy_threads} threads of {measures.pool_name(use)} share {use.cpus} of {before} CPUs."
            for use in pools
        ),
    ]
    yield Finding(
        rule=RULE.name,
        severity="warning",
        summary=f"OpenMP's binding pinned {measures.process_name(process)}, and its later "
        f"{'children' if children else 'threads'} inherit the narrow mask.",
        evidence=tuple(evidence),
        fix=f"unset {' '.join(binding)}",
        cost_seconds=sum(child.wait_seconds for child in children) + sum(use.wait_seconds for use in pools),
        pids=(process.pid, *(child.pid for child in children)),
    )


RULE = Rule(
    name="narrowed-affinity",
    title="The CPU mask narrowed behind a pool's back",
    what="A process's CPU mask narrowed after a pool had sized itself to the wider one, or OpenMP's binding pinned a "
    "thread whose children and later threads then inherit one place.",
    why="libgomp counts the CPUs once, as it loads, and goes on spinning as if each thread had its own. With "
    "`OMP_PROC_BIND`, `OMP_PLACES` or `GOMP_CPU_AFFINITY` it also pins the importing thread to the first place, and "
    "everything that thread starts afterwards is confined there.",
    fix="Set the mask before the program starts, with `taskset`, or lower the count to match. Leave OpenMP's binding "
    "off in programs that start other processes or pools.",
    source="config/linux/proc.c, config/linux/affinity.c and env.c in libgomp",
    check=check,
    explains=(
        "spin-waste",
        "tiny-regions",
        "pools-fight",
        "crowded-openblas",
        "threads-exceed-cores",
        "threads-exceed-budget",
    ),
)
