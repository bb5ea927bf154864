import json
from collections.abc import Iterator

import click

from unspin.system.allocation import SCHEDULERS
from unspin.system.budget import Budget, read_budget
from unspin.system.files import format_cpu_list
from unspin.words import counted, printable


@click.command("budget")
@click.option("--root", metavar="DIR", help="Read a saved /sys and /proc tree instead of this machine.")
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text", show_default=True)
def command(root: str | None, output_format: str) -> None:
    """Say how many CPUs this process really has, and why."""
    budget = read_budget(root)
    if output_format == "json":
        click.echo(json.dumps(budget.to_dict(), indent=2))
    else:
        click.echo("\n".join(f"{label:15} {printable(text)}" for label, text in _rows(budget)))


def _rows(budget: Budget) -> Iterator[tuple[str, str]]:
    def absent(fact: str) -> str:
        return "unknown" if fact in budget.unknown else "none"

    yield "threads", f"{budget.threads} ({budget.reason})"
    online = f" of {budget.online_cpus} online" if budget.online_cpus else ""
    mask = f"{budget.logical_cpus}{online} (mask {format_cpu_list(budget.affinity)})"
    yield "logical CPUs", mask if budget.logical_cpus else "unknown"
    yield "physical cores", _describe_cores(budget)
    nodes = "; ".join(f"node {node.number}: {format_cpu_list(node.cpus)}" for node in budget.numa_nodes)
    yield "NUMA nodes", f"{len(budget.numa_nodes)} ({nodes})" if nodes else "unknown"
    quota = budget.quota and f"{budget.quota.cpus:g} CPUs (cgroup v{budget.quota.version}, {budget.quota.folder})"
    yield "CPU quota", quota or absent("quota_cpus")
    if job := budget.allocation:
        yield SCHEDULERS[job.scheduler], f"{counted(job.cpus, 'CPU')} ({job.variable})"
    else:
        yield "scheduler", "none"
    if pids := budget.pids_limit:
        in_use = "" if pids.current is None else f", {pids.current} in use"
        yield "pids limit", f"{pids.maximum} threads{in_use} ({pids.folder})"
    else:
        yield "pids limit", absent("pids_max")
    yield "process limit", f"{budget.process_limit} threads (ulimit -u)" if budget.process_limit else "none known"
    if space := budget.address_limit:
        yield "address space", f"pools start with at most {counted(space.threads, 'thread')} ({space.reason})"
    else:
        yield "address space", "no limit known"


def _describe_cores(budget: Budget) -> str:
    if not budget.physical_cores:
        return "unknown"
    siblings = (budget.logical_cpus or 0) - budget.physical_cores
    details = [f"{siblings} more CPUs are SMT siblings" if siblings > 0 else "no SMT siblings"]
    if slow := budget.efficiency_cores:
        details.insert(0, f"{budget.physical_cores - slow} performance, {slow} efficiency")
    return f"{budget.physical_cores} ({'; '.join(details)})"
