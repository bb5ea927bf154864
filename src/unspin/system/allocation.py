"""The CPUs that a batch scheduler gave this process on this machine.

native/sizing/allocation.c reads them in the same way.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from unspin.system.files import SystemFiles, parse_number

# By the name that `limited_by` gives each.
SCHEDULERS = {"slurm": "Slurm", "sge": "Grid Engine", "lsf": "LSF", "pbs": "PBS"}
# Slurm numbers the batch script and salloc's shell above every step that srun starts.
_LAST_SLURM_STEP = 0xFFFFFFF0


class Allocation(NamedTuple):
    scheduler: str
    cpus: int
    variable: str

    @property
    def reason(self) -> str:
        lists_hosts = self.variable.endswith(("FILE", "HOSTS", "LIST"))
        source = f"{self.cpus} here in {self.variable}" if lists_hosts else f"{self.variable}={self.cpus}"
        return f"{SCHEDULERS[self.scheduler]}'s allocation, {source}"


_Counts = list[tuple[str, int]]  # each with its variable; the first that is not 0 counts


def read_allocation(files: SystemFiles, environ: Mapping[str, str]) -> Allocation | None:
    """Where one scheduler imitates another's variables, the first here is the real one."""
    for scheduler, read in _READERS.items():
        for variable, cpus in read(files, environ):
            if cpus:
                return Allocation(scheduler, cpus, variable)
    return None


def _count(environ: Mapping[str, str], name: str) -> tuple[str, int]:
    return name, parse_number(environ.get(name)) or 0


def _slurm(_files: SystemFiles, environ: Mapping[str, str]) -> _Counts:
    task, node = _count(environ, "SLURM_CPUS_PER_TASK"), _count(environ, "SLURM_CPUS_ON_NODE")
    return [node, task] if _holds_several_tasks(environ) else [task, node]


def _holds_several_tasks(environ: Mapping[str, str]) -> bool:
    """Whether this is a batch script, which has the CPUs of all its node's tasks until it starts them."""
    step = parse_number(environ.get("SLURM_STEP_ID", environ.get("SLURM_STEPID")))
    is_step = "SLURM_STEP_TASKS_PER_NODE" in environ if step is None else step < _LAST_SLURM_STEP
    # A list such as 4(x2),3 starts with the script's node.
    tasks = environ.get("SLURM_TASKS_PER_NODE", environ.get("SLURM_NTASKS", "")).partition(",")[0].partition("(")[0]
    return not is_step and (parse_number(tasks) or 0) > 1


def _grid_engine(files: SystemFiles, environ: Mapping[str, str]) -> _Counts:
    # NSLOTS covers every host.
    return [("PE_HOSTFILE", _slots_here(files, _host_file(files, environ, "PE_HOSTFILE"))), _count(environ, "NSLOTS")]


def _lsf(files: SystemFiles, environ: Mapping[str, str]) -> _Counts:
    words = environ.get("LSB_MCPU_HOSTS", "").split()
    here = _slots_here(files, (words[start : start + 2] for start in range(0, len(words), 2)))
    slots = ("LSB_MCPU_HOSTS", here) if here else _count(environ, "LSB_DJOB_NUMPROC")
    # A request such as affinity[core(4)] gives each slot several CPUs.
    bound = environ.get("LSB_BIND_CPU_LIST", "").count(",") + 1
    return [("LSB_BIND_CPU_LIST", bound) if bound > slots[1] > 0 else slots]


def _pbs(files: SystemFiles, environ: Mapping[str, str]) -> _Counts:
    # The file has a line for each of TORQUE's CPUs, or for each of PBS Pro's processes, which may use NCPUS.
    lines = _slots_here(files, _host_file(files, environ, "PBS_NODEFILE"))
    per_node, per_line = _count(environ, "PBS_NUM_PPN"), _count(environ, "NCPUS")
    if per_node[1]:
        return [("PBS_NODEFILE", lines) if lines > per_node[1] else per_node]
    # Build scripts use the name NCPUS too.
    if not any(name in environ for name in ("PBS_JOBID", "PBS_ENVIRONMENT", "PBS_NODEFILE")):
        return []
    return [per_line if per_line[1] and lines < 2 else ("PBS_NODEFILE", lines * (per_line[1] or 1))]


def _host_file(files: SystemFiles, environ: Mapping[str, str], variable: str) -> Iterable[list[str]]:
    text = files.text(environ[variable]) if environ.get(variable) else None
    return (line.split() for line in (text or "").split("\n"))


def _slots_here(files: SystemFiles, rows: Iterable[list[str]]) -> int:
    """Each row has a host, and its slots or else one. A container has another name, and counts as the first host."""
    slots: dict[str, int] = {}
    for host, *rest in filter(None, rows):
        name = host.partition(".")[0]
        slots[name] = slots.get(name, 0) + ((parse_number(rest[0]) or 0) if rest else 1)
    if not slots:
        return 0
    return slots.get((files.text("/proc/sys/kernel/hostname") or "").partition(".")[0]) or next(iter(slots.values()))


_READERS: dict[str, Callable[[SystemFiles, Mapping[str, str]], _Counts]] = {
    "slurm": _slurm,
    "sge": _grid_engine,
    "lsf": _lsf,
    "pbs": _pbs,
}
