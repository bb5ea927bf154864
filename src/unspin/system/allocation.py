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
_SHELLS = ("bash", "sh", "dash", "zsh", "ksh", "csh", "tcsh", "fish", "tmux", "screen")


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


def _slurm(files: SystemFiles, environ: Mapping[str, str]) -> _Counts:
    task, node = _count(environ, "SLURM_CPUS_PER_TASK"), _count(environ, "SLURM_CPUS_ON_NODE")
    return [node, task] if _holds_several_tasks(files, environ) else [task, node]


def _holds_several_tasks(files: SystemFiles, environ: Mapping[str, str]) -> bool:
    """Whether this is a batch script or a shell, which has the CPUs of all its node's tasks until it starts them."""
    step = parse_number(environ.get("SLURM_STEP_ID", environ.get("SLURM_STEPID")))
    is_step = "SLURM_STEP_TASKS_PER_NODE" in environ if step is None else step < _LAST_SLURM_STEP
    if is_step and not _is_in_sruns_shell(files, environ):
        return False
    names = ("SLURM_TASKS_PER_NODE", "SLURM_NTASKS", "SLURM_STEP_TASKS_PER_NODE")
    tasks = next((environ[name] for name in names if name in environ), "")
    # A list such as 4(x2),3 starts with this node.
    return (parse_number(tasks.partition(",")[0].partition("(")[0]) or 0) > 1


def _is_in_sruns_shell(files: SystemFiles, environ: Mapping[str, str]) -> bool:
    """That of `srun -n N --pty bash`. The other tasks had no input and have ended."""
    if "SLURM_PTY_PORT" not in environ or environ.get("SLURM_LOCALID", "0") != "0":
        return False
    # The tasks of an srun inside that shell inherit the variable.
    command = files.text(f"/proc/{parse_number(environ.get('SLURM_TASK_PID')) or 0}/cmdline") or ""
    program, *words = command.rstrip("\0").split("\0")
    is_shell = program.rpartition("/")[2].removeprefix("-") in _SHELLS
    return not program or (is_shell and ("-i" in words or all(word.startswith("-") for word in words)))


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
    lines = ("PBS_NODEFILE", _slots_here(files, _host_file(files, environ, "PBS_NODEFILE")))
    per_node = _count(environ, "PBS_NUM_PPN")
    if per_node[1]:
        return [lines if lines[1] > per_node[1] else per_node]
    # TORQUE writes a line for each CPU. PBS Pro writes one for each of `mpiprocs` and sets NCPUS to `ompthreads`, and
    # neither, nor their product, is its `ncpus`.
    return [] if "NCPUS" in environ else [lines]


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
