"""Each scheduler's variables, as its jobs get them. Slurm's were copied from jobs on version 22.05."""

import pytest

from tests.system.trees import machine, write
from unspin.system.budget import read_budget

HOSTS = {
    "proc/sys/kernel/hostname": "n2.example.org",
    "pe_hostfile": "n1.example.org 6 all.q@n1 UNDEFINED\nn2.example.org 3 all.q@n2 UNDEFINED\nn2 2 long.q@n2 UNDEFINED",
    "nodefile": "n1\nn2\nn2\nn2",
    "one_line": "n2",
    "proc/71/cmdline": b"/bin/bash\0-l\0",
    "proc/72/cmdline": b"./solver\0",
    "proc/73/cmdline": b"/bin/bash\0-e\0step.sh\0",
}
BATCH = "SLURM_NTASKS=8 SLURM_TASKS_PER_NODE=8 SLURM_CPUS_PER_TASK=2 SLURM_CPUS_ON_NODE=16 SLURM_LOCALID=0"
PTY = f"{BATCH} SLURM_STEP_ID=0 SLURM_STEP_TASKS_PER_NODE=8 SLURM_PTY_PORT=40000"
JOBS = {
    "a batch script": (BATCH, "slurm", 16),
    "its first of two nodes": (f"{BATCH} SLURM_TASKS_PER_NODE=4(x2) SLURM_CPUS_ON_NODE=8", "slurm", 8),
    "one task on a whole node": (f"{BATCH} SLURM_TASKS_PER_NODE=1(x8)", "slurm", 2),
    "a task of srun's": (f"{BATCH} SLURM_STEP_ID=0 SLURM_STEP_TASKS_PER_NODE=8", "slurm", 2),
    "srun's shell": (f"{PTY} SLURM_TASK_PID=71", "slurm", 16),
    "srun's shell, from a container": (f"{PTY} SLURM_TASK_PID=70", "slurm", 16),
    "the first task of an srun in that shell": (f"{PTY} SLURM_TASK_PID=72", "slurm", 2),
    "one that runs a script": (f"{PTY} SLURM_TASK_PID=73", "slurm", 2),
    "its second task": (f"{PTY} SLURM_LOCALID=1", "slurm", 2),
    "salloc's shell on the node": (f"{BATCH} SLURM_STEP_ID=4294967290 SLURM_STEP_TASKS_PER_NODE=1", "slurm", 16),
    "salloc's shell elsewhere": ("SLURM_NTASKS=4 SLURM_TASKS_PER_NODE=4 SLURM_CPUS_PER_TASK=2", "slurm", 2),
    "Slurm imitating PBS": ("SLURM_CPUS_ON_NODE=4 PBS_JOBID=1 PBS_NUM_PPN=1", "slurm", 4),
    "Grid Engine on one host": ("NSLOTS=4", "sge", 4),
    "Grid Engine on two": ("NSLOTS=11 PE_HOSTFILE=/pe_hostfile", "sge", 5),
    "Grid Engine without its file": ("NSLOTS=11 PE_HOSTFILE=/gone", "sge", 11),
    "LSF": ("LSB_DJOB_NUMPROC=4", "lsf", 4),
    "LSF on two hosts": ("LSB_DJOB_NUMPROC=9 LSB_MCPU_HOSTS=n1\t6\tn2\t3\t", "lsf", 3),
    "LSF in a container": ("LSB_MCPU_HOSTS=n7\t6\tn8\t3", "lsf", 6),
    "LSF with cores for each slot": ("LSB_DJOB_NUMPROC=1 LSB_BIND_CPU_LIST=0,1,2,3", "lsf", 4),
    "PBS Pro with ompthreads=1": ("PBS_JOBID=7.head NCPUS=1 PBS_NODEFILE=/one_line", "cores", 32),
    "PBS Pro with several processes": ("PBS_JOBID=7.head NCPUS=2 PBS_NODEFILE=/nodefile", "cores", 32),
    "an old TORQUE": ("PBS_JOBID=7.head PBS_NODEFILE=/nodefile", "pbs", 3),
    "TORQUE": ("PBS_JOBID=7.head PBS_NUM_PPN=4", "pbs", 4),
    "TORQUE with nodes packed together": ("PBS_NUM_PPN=1 PBS_NODEFILE=/nodefile", "pbs", 3),
    "a build script's NCPUS": ("NCPUS=4", "cores", 32),
    "more than the machine has": ("NSLOTS=64", "cores", 32),
    "no numbers": ("NSLOTS=many LSB_MCPU_HOSTS=n2\tx PBS_NUM_PPN=-1", "cores", 32),
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write(tmp_path_factory.mktemp("node"), machine([(cpu,) for cpu in range(32)]) | HOSTS)


def variables(text):
    return dict(entry.split("=") for entry in text.split(" "))


@pytest.mark.parametrize(("text", "limited_by", "threads"), JOBS.values(), ids=JOBS)
def test_a_job_gets_what_its_scheduler_gave_it_here(root, text, limited_by, threads):
    budget = read_budget(root, environ=variables(text))
    assert (budget.limited_by, budget.threads) == (limited_by, threads)
    assert budget.slurm_cpus == (threads if limited_by == "slurm" else None)


def test_the_reason_names_the_scheduler_and_its_variable(root):
    assert read_budget(root, environ={"NSLOTS": "4"}).reason == "Grid Engine's allocation, NSLOTS=4"
    assert read_budget(root, environ={"LSB_MCPU_HOSTS": "n2 3"}).reason == "LSF's allocation, 3 here in LSB_MCPU_HOSTS"
