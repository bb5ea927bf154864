import contextlib
import json
import os
import shutil
import subprocess

import pytest

from tests.support.commands import PYTHON, UNSPIN, clean_environment
from tests.workers.support import PROGRAMS, answers, counts, each_has_one_of

TORCHRUN = (PYTHON, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d")
ON_LOOPBACK = ("--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")
SRUN = {"SLURM_NODEID": 2, "SLURM_LOCALID": 1, "SLURM_STEP_TASKS_PER_NODE": "1(x2),2", "SLURM_CPUS_ON_NODE": 2}
BATCH = {"SLURM_NODEID": 0, "SLURM_LOCALID": 0, "SLURM_NTASKS": 2, "SLURM_CPUS_PER_TASK": 1, "SLURM_CPUS_ON_NODE": 2}


def mpirun(*arguments):
    if not shutil.which("mpirun"):
        pytest.skip("Open MPI is not installed")
    loopback = ("--mca", "oob_tcp_if_include", "lo", "--mca", "btl", "self")
    return ("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *loopback, *arguments)


def teams(ranks):
    return [rank["team"] for rank in ranks]


def shares(ranks):
    return [rank["share"] for rank in ranks]


def test_mpi_ranks_get_their_share_and_keep_their_teams(rank, cpus):
    assert answers(*mpirun("-n", 2, rank)) == [{"share": 1, "team": 2, "cpus": cpus}] * 2
    assert shares(answers(*mpirun("-n", 1, rank))) == [2]
    assert shares(answers(*mpirun("-n", 2, rank), flags=["--keep-threads"])) == [2, 2]


def test_mpi_ranks_are_pinned_once_even_behind_a_script(rank, cpus):
    ranks = answers(*mpirun("-n", 2, "bash", "-c", f"{rank}; true"), flags=["--pin"])
    assert shares(ranks) == [1, 1]
    assert each_has_one_of(cpus, ranks)


def test_pinning_stays_inside_the_launchers_mask(rank, cpus):
    os.sched_setaffinity(0, cpus[1:])
    assert answers(*mpirun("-n", 2, rank), flags=["--pin"]) == [{"share": 1, "team": 1, "cpus": cpus[1:]}] * 2


def test_torchrun_ranks_get_their_share_and_their_cores(cpus):
    ranks = answers(*TORCHRUN, *ON_LOOPBACK, PROGRAMS / "report.py", flags=["--pin"])
    assert [counts(rank) for rank in ranks] == [{1}, {1}]
    assert each_has_one_of(cpus, ranks)


@pytest.mark.parametrize(("env", "team"), [({}, 2), ({"OMP_NUM_THREADS": 1}, 1)], ids=["torchrun's", "the user's"])
def test_a_count_of_one_is_raised_only_if_it_is_torchruns(rank, env, team):
    # One worker at a time has both cores as its share.
    ranks = answers(*TORCHRUN, *ON_LOOPBACK, "--no-python", rank, flags=["--workers", "1"], env=env)
    assert teams(ranks) == [team, team]


@pytest.mark.parametrize(
    ("env", "share"),
    [
        (SRUN, 1),
        (SRUN | {"SLURM_NODEID": 1, "SLURM_LOCALID": 0}, 2),
        # Slurm bound each of the two tasks to two of the step's four CPUs.
        (SRUN | {"SLURM_CPUS_ON_NODE": 4, "SLURM_CPUS_PER_TASK": 2}, 2),
        # `srun -n 2 --pty bash` leaves one shell, with the CPUs of both tasks.
        (BATCH | {"SLURM_STEP_ID": 0, "SLURM_STEP_TASKS_PER_NODE": 2, "SLURM_PTY_PORT": 40000}, 2),
        # A batch script is no rank.
        ({"SLURM_NODEID": 0, "SLURM_LOCALID": 0, "SLURM_TASKS_PER_NODE": 2}, 2),
        (BATCH, 2),
        (BATCH | {"MPI_LOCALRANKID": 0, "MPI_LOCALNRANKS": 2}, 1),
        (BATCH | {"SLURM_STEP_ID": 0, "SLURM_STEP_TASKS_PER_NODE": 1}, 1),
        ({"NSLOTS": 1}, 1),
        (SRUN | {"SLURM_STEP_TASKS_PER_NODE": "many"}, 2),
        ({"MPI_LOCALRANKID": 0, "MPI_LOCALNRANKS": 2}, 1),
        ({"LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 2}, 2),
    ],
)
def test_ranks_are_read_from_each_launchers_variables(rank, env, share):
    assert shares(answers(rank, env=env)) == [share]


def test_a_slurm_task_is_pinned_by_its_number(rank, cpus):
    assert answers(rank, env=SRUN, flags=["--pin"]) == [{"share": 1, "team": 2, "cpus": cpus[1:]}]


def test_a_share_from_another_machine_is_ignored(rank):
    assert shares(answers(rank, env={"UNSPIN_SHARE": "1@another-machine"})) == [2]


def test_workers_divides_the_budget_of_any_program(rank, cpus):
    assert answers(rank, flags=["--workers", "2"]) == [{"share": 1, "team": 1, "cpus": cpus}]
    assert teams(answers(rank, flags=["--workers", "2"], env={"OMP_NUM_THREADS": 3})) == [3]


@pytest.mark.usefixtures("free_places")
def test_separately_started_workers_take_different_cores(rank, cpus):
    command = [UNSPIN, "run", "--quiet", "--workers", "2", "--pin", rank, "wait"]
    with contextlib.ExitStack() as running:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        workers = [running.enter_context(subprocess.Popen(command, env=clean_environment(), **pipes)) for _ in cpus]
        assert each_has_one_of(cpus, [json.loads(worker.stdout.readline()) for worker in workers])


@pytest.mark.usefixtures("free_places")
def test_a_pinned_parent_does_not_confine_the_workers_that_it_starts(rank, cpus):
    code = f"""import numpy, subprocess
workers = [subprocess.Popen([{str(rank)!r}, "wait"], stdin=-1, stdout=-1, text=True) for _ in range(2)]
for worker in workers:
    print(worker.stdout.readline(), end="")"""
    assert each_has_one_of(cpus, answers(PYTHON, "-c", code, flags=["--workers", "2", "--pin"]))
