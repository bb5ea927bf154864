"""The libraries whose own default is not simply the CPUs, or that read no variable of their own."""

import pytest

from tests.catalog.libraries import output
from tests.catalog.work import PROGRAMS, installed, python
from tests.support.compiling import build


@pytest.mark.parametrize(
    ("flags", "env", "threads"),
    [
        (None, {}, 8),
        ([], {"SLURM_CPUS_PER_TASK": 12}, 8),
        ([], {"SLURM_CPUS_PER_TASK": 3}, 3),
        (["--threads", "12"], {}, 12),
        ([], {"SLURM_CPUS_PER_TASK": 12, "OPENBLAS_NUM_THREADS": 2}, 2),
    ],
)
def test_julias_blas_keeps_half_of_the_cpus_where_they_are_in_the_budget(machine_of, tmp_path, flags, env, threads):
    julia = build(PROGRAMS / "like_julia.c", tmp_path / "libjulia-internal.so", "-shared", "-fPIC", openmp=False)
    blas = installed("/usr/lib/*/openblas-pthread/libopenblas.so.0")
    code = f"import ctypes; print(ctypes.CDLL({str(julia)!r}).blas_threads({blas.encode()!r}))"
    assert python(code, flags, machine_of(16) | env).stdout == f"{threads}\n"


@pytest.mark.heavy
def test_duckdb_gets_a_ranks_share_but_keeps_the_jobs_memory_and_the_programs_choice(machine_of):
    env = machine_of(8) | {"SLURM_CPUS_ON_NODE": 8, "SLURM_MEM_PER_CPU": 500, "MPI_LOCALRANKID": 0}
    env |= {"MPI_LOCALNRANKS": 4}
    code = "print(size(), size(duckdb.connect(config={'threads': 3})), setting(duckdb, 'memory_limit'))"
    stock, ours = output("duckdb", code, env=env), output("duckdb", code, [], env)
    assert (stock[:2], ours[:2]) == (["8", "3"], ["2", "3"])
    assert ours[2:] == stock[2:]


@pytest.mark.heavy
def test_a_budget_does_not_raise_ctranslate2_above_its_own_four(machine_of):
    code = "print(size(), size(intra_threads=6))"
    assert output("ctranslate2", code, [], machine_of(16) | {"SLURM_CPUS_PER_TASK": 8}) == ["4", "6"]
    assert output("ctranslate2", code, ["--threads", "8"]) == ["8", "6"]
