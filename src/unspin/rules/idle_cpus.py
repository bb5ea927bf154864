from collections.abc import Iterator

from unspin.catalog import POOLS
from unspin.record.model import Process, Record
from unspin.rules._shared import measures
from unspin.rules._shared.rule import Finding, Rule

_LEAST_CPU_SECONDS = 0.3
_CPU_BOUND_SHARE = 0.7
_MOST_OF_BUDGET = 0.65
_SERIAL_REGION_SHARE = 0.3


def check(record: Record) -> Iterator[Finding]:
    run = record.run
    if run is None or not run.seconds:
        return iter(())
    wanted = (run.cpu_seconds + run.wait_seconds) / run.measured_seconds
    held = [(process, name) for process in record.processes if (name := _held_to_one_thread(record, process))]
    peak = _typical_peak(record) or wanted
    return measures.as_one(
        _finding(record, process, name, peak)
        for process, name in held
        if record.budget_of(process).threads > 1 and peak <= _MOST_OF_BUDGET * record.budget_of(process).threads
    )


def _typical_peak(record: Record) -> float:
    """The CPUs that the tree wanted in its busiest quarter, so that a slow start does not count as idleness."""
    samples = (sample for sample in record.samples if not record.run or sample.time > (record.run.ready or 0))
    wanted = sorted(sum(sample.cpus.values()) + sample.waiting for sample in samples)
    return wanted[len(wanted) * 3 // 4] if wanted else 0.0


def _held_to_one_thread(record: Record, process: Process) -> str | None:
    """The variable that leaves a CPU-bound process with no pool at work."""
    is_cpu_bound = process.cpu_seconds + process.wait_seconds >= _CPU_BOUND_SHARE * measures.lifetime(process)
    has_pool = any(measures.is_pool(use) and use.active_seconds >= measures.BRIEF_SECONDS for use in process.pools)
    if process.cpu_seconds < _LEAST_CPU_SECONDS or not is_cpu_bound or has_pool:
        return None
    # As it started: a count that the program sets itself is its author's choice.
    counts = (
        POOLS[library.pool].count_from(process.variables) for library in process.libraries if library.pool in POOLS
    )
    return next((chosen[0] for chosen in counts if chosen and chosen[1] == 1), None)


def _finding(record: Record, process: Process, name: str, wanted: float) -> Finding:
    budget, seconds = record.budget_of(process), measures.lifetime(process)
    by_launcher = record.variables.get(name) != process.variables[name]
    serial = sum(site.seconds for site in process.sites if site.team_max == 1)
    share = max(2, budget.threads // max(1, round(wanted)))
    evidence = [
        f"{measures.process_name(process, 'Process')} computed for {process.cpu_seconds:.1f} s on one thread.",
        f"The whole tree wanted {wanted:.1f} CPUs.",
        f"{name}=1 was not in your environment, so a launcher set it." if by_launcher else f"{name}=1 was inherited.",
    ]
    if serial >= 0.01:
        evidence.append(f"{serial:.1f} s of its {seconds:.1f} s went to parallel regions with a team of one.")
    return Finding(
        rule=RULE.name,
        severity="warning" if by_launcher or serial >= _SERIAL_REGION_SHARE * seconds else "info",
        summary=f"{name}=1 holds a busy process to one thread, and {budget.threads - round(wanted)} of "
        f"{budget.threads} CPUs go unused.",
        evidence=tuple(evidence),
        fix=f"export {name}={share}" + by_launcher * "\n# If the launcher sets it regardless, change it there.",
        cost_seconds=serial * (1 - 1 / share) if serial >= 0.01 else None,
        pids=(process.pid,),
    )


RULE = Rule(
    name="idle-cpus",
    title="One thread, and CPUs to spare",
    what="A busy process was started with a thread count of one, while a third or more of the budget goes unused.",
    why="torchrun sets `OMP_NUM_THREADS=1` for its workers, however many cores there are. The setting also lingers in "
    "shell profiles and container images.",
    fix="Set the count to the budget divided by the number of processes. `unspin tune` measures whether that helps.",
    source="torch/distributed/run.py in PyTorch",
    check=check,
)
