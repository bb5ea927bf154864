"""A count is lowered only where keeping it is costly, and never so far that a program cannot end."""

import json

import pytest

from tests.support.cgroups import cpu_quota, pids_limit
from tests.support.commands import PYTHON, UNSPIN, run, run_with_stats
from tests.support.compiling import build
from tests.support.machines import preload_for
from tests.workers.support import PROGRAMS, answers

PRELUDE = "import concurrent.futures, jobs, multiprocessing, os; from report import show\n"


def shown(code, machine=None):
    return answers(PYTHON, "-c", PRELUDE + code, env={"LD_PRELOAD": machine} if machine else {})


@pytest.fixture(scope="module")
def many_cpus(tmp_path_factory):
    return preload_for(64, tmp_path_factory.mktemp("shim"))


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    library = build(PROGRAMS / "pipeline.c", tmp_path_factory.mktemp("pipeline") / "pipeline.so", "-shared", "-fPIC")
    return f"""{PRELUDE}with multiprocessing.Pool(2) as pool:
    show(pool.map_async(jobs.pipeline, [{str(library)!r}] * 2).get(60))"""


@pytest.mark.parametrize("config", ["", "folding = false", "runtime = 'program'"], ids=["default", "unfolded", "stock"])
def test_sections_that_wait_for_each_other_end_in_a_full_pool(pipeline, tmp_path, config):
    (tmp_path / "unspin.toml").write_text(config)
    result, stats = run_with_stats(PYTHON, "-c", pipeline, env={"PYTHONPATH": PROGRAMS}, cwd=tmp_path)
    assert (result.stdout, stats["regions"]) == ("[210, 210]\n", 0 if "program" in config else 2)


def test_they_end_in_an_allocation_of_one_cpu(pipeline):
    assert answers(PYTHON, "-c", pipeline, env={"SLURM_CPUS_PER_TASK": 1}) == [[210, 210]]


@pytest.mark.parametrize(("method", "cores"), [("fork", 2), ("fork", 64), ("spawn", 64)])
def test_a_lone_job_has_the_parents_counts_and_bits_whatever_came_before(many_cpus, method, cores):
    code = f"""context = multiprocessing.get_context({method!r})
show(jobs.solve())
with concurrent.futures.ProcessPoolExecutor(4, context) as pool:
    show(pool.submit(jobs.solve).result())
    show(list(pool.map(jobs.solve, range(8))))
    show(pool.submit(jobs.solve).result())
    show(*pool.map(jobs.solve, [0]))"""
    parent, first, full, *later = shown(code, many_cpus if cores == 64 else None)
    assert parent[:2] == [cores, cores]
    assert [first, *later] == [parent] * 3
    assert full == [[cores, 16 if cores == 64 else 2, full[0][2]]] * 8


def test_a_call_divides_the_cpus_by_its_jobs(eight_cpus):
    code = """with multiprocessing.Pool(4) as pool:
    show(pool.map(jobs.sizes, range(9)))
    show([pool.apply(jobs.sizes)])
    show(list(pool.imap(jobs.sizes, range(3))))
    show(pool.map(jobs.sizes, range(2)))
    show(list(pool.imap_unordered(func=jobs.sizes, iterable=(each for each in range(1)))))
    show(pool.starmap(jobs.sizes, [()] * 9, chunksize=9))"""
    # Two threads to a CPU are cheap for OpenBLAS. The last pool cannot be resized, and keeps the first call's count.
    expected = [{(8, openblas, 2)} for openblas in (2, 8, 2, 8, 2, 8)]
    assert [set(map(tuple, call)) for call in shown(code, eight_cpus)] == expected


def test_a_count_that_an_initializer_chose_outlasts_a_share_that_equals_it(eight_cpus):
    code = """with multiprocessing.Pool(4, jobs.limit_openblas, [2]) as pool:
    show([pool.map(jobs.sizes, range(count))[0][1] for count in (16, 1) * 4])"""
    assert shown(code, eight_cpus) == [[2] * 8]


def test_a_worker_without_our_hooks_runs_its_jobs(tmp_path):
    bare = tmp_path / "python"
    bare.write_text(f'#!/bin/sh\nexec {PYTHON} -I "$@"\n')
    bare.chmod(0o755)
    code = f"""multiprocessing.set_executable({str(bare)!r})
with multiprocessing.get_context("spawn").Pool(2) as pool:
    show(pool.map_async(abs, [-1, -2]).get(60))"""
    assert shown(code) == [[1, 2]]


@pytest.mark.parametrize(
    ("env", "workers", "team"),
    [
        ({}, 32, 64),
        ({}, 64, 32),  # or they would come to 4,096 threads
        ({"UNSPIN_NO_FOLDING": 1}, 16, 4),
        ({"UNSPIN_NO_FOLDING": 1}, 64, 2),
        ({"NSLOTS": 32}, 8, 4),
    ],
)
def test_a_ranks_team_is_lowered_only_where_it_is_costly(many_cpus, rank, env, workers, team):
    env = {"LD_PRELOAD": many_cpus, "MPI_LOCALRANKID": 0, "MPI_LOCALNRANKS": workers, **env}
    assert answers(rank, env=env)[0]["team"] == team


def test_joblibs_own_limit_stays(eight_cpus):
    code = """import joblib
joblib._parallel_backends.cpu_count = lambda: 16  # as with SMT
show(joblib.Parallel(4)([joblib.delayed(jobs.sizes)()])[0])"""
    assert shown(code, eight_cpus) == [[4, 4, 4]]


def sizes_under(limit, machine=None, flags=()):
    env = {"PYTHONPATH": PROGRAMS} | ({"LD_PRELOAD": machine} if machine else {})
    with limit as prefix:
        result = run(*prefix, UNSPIN, "run", *flags, PYTHON, "-c", f"{PRELUDE}show(jobs.sizes()[:2])", env=env)
    return json.loads(result.stdout)


def test_under_a_quota_openmp_keeps_its_count_and_openblas_has_the_quota_rounded_up(eight_cpus):
    assert sizes_under(cpu_quota(1.9), eight_cpus) == [8, 2]
    assert sizes_under(cpu_quota(2.5), eight_cpus, ["--no-folding"]) == [3, 3]


def test_a_quota_of_half_the_cpus_changes_no_count_so_that_raising_it_helps():
    assert sizes_under(cpu_quota(1)) == [2, 2]
    assert sizes_under(cpu_quota(1), flags=["--no-folding", "--keep-openblas"]) == [2, 1]


def test_a_limit_on_threads_lowers_a_team_that_would_be_kept(many_cpus, rank):
    env = {"LD_PRELOAD": many_cpus, "MPI_LOCALRANKID": 0, "MPI_LOCALNRANKS": 16}
    with pids_limit(1024) as prefix:
        assert json.loads(run(*prefix, UNSPIN, "run", rank, env=env).stdout)["team"] == 8
