import os

import pytest

from tests.support.commands import PYTHON, run
from tests.workers.support import PROGRAMS, answers, counts, each_has_one_of, is_pinned_to_one_core
from unspin.startup import FOLDER

LOADED = {"LOAD_ON_IMPORT": 1}


def pooled(kind, method, workers=2, **options):
    parent, *rest = answers(PYTHON, PROGRAMS / "pooled.py", kind, method, workers, **options)
    assert len({worker["pid"] for worker in rest}) == workers
    return parent, rest


def script(code, **options):
    return answers(PYTHON, "-c", f"import multiprocessing, os, report\n{code}", **options)


@pytest.mark.parametrize(
    ("kind", "method"),
    [("pool", "fork"), ("pool", "spawn"), ("executor", "fork"), ("executor", "forkserver"), ("loky", "fork")],
)
def test_workers_get_their_share_and_their_cores(kind, method, cpus):
    parent, workers = pooled(kind, method, flags=["--pin"], env=LOADED)
    assert (counts(parent), parent["cpus"]) == ({2}, cpus)
    # joblib itself gives each one thread.
    assert all(counts(worker) == {1} if kind == "loky" else is_pinned_to_one_core(worker) for worker in workers)
    assert each_has_one_of(cpus, workers)


@pytest.mark.parametrize("loaded", [LOADED, {}], ids=["libraries-in-parent", "libraries-in-worker"])
def test_with_a_number_of_workers_every_pool_gets_the_share_and_keeps_the_mask(loaded, cpus):
    _, workers = pooled("pool", "fork", flags=["--workers", "2"], env=loaded)
    assert [(counts(worker), worker["cpus"]) for worker in workers] == [({1}, cpus)] * 2


def test_a_lone_worker_keeps_the_whole_budget():
    _, [worker] = pooled("executor", "fork", 1, env=LOADED)
    assert counts(worker) == {2}


@pytest.mark.parametrize(("flags", "env"), [(["--keep-threads"], {}), ([], {"OMP_NUM_THREADS": 2})])
def test_the_users_choice_stands(flags, env):
    _, workers = pooled("pool", "fork", flags=["--keep-openblas", *flags], env=LOADED | env)
    assert [counts(worker) for worker in workers] == [{2}, {2}]


def test_a_variable_for_one_pool_leaves_the_others_to_be_shared():
    _, workers = pooled("pool", "fork", flags=["--workers", "2"], env=LOADED | {"OPENBLAS_NUM_THREADS": 2})
    assert (workers[0]["blas"], workers[0]["openmp"]) == ([2], [1])


def test_a_count_that_the_program_set_survives_the_fork():
    first = "import threadpoolctl; threadpoolctl.threadpool_limits(3, 'openmp')"
    _, workers = pooled("pool", "fork", flags=["--keep-openblas"], env=LOADED | {"FIRST": first})
    assert (workers[0]["blas"], workers[0]["openmp"]) == ([1], [3])


def test_joblibs_default_is_replaced_even_by_a_higher_count():
    _, workers = pooled("loky", "fork", flags=["--threads", "2"])
    assert [counts(worker) for worker in workers] == [{2}, {2}]


def test_joblibs_explicit_inner_limit_stands():
    first = "import joblib; joblib.parallel_config('loky', inner_max_num_threads=2)"
    code = f"{first}\nreport.show(joblib.Parallel(2)([joblib.delayed(report.describe)()])[0])"
    assert counts(script(code)[0]) == {2}


@pytest.mark.parametrize(("choice", "expected"), [("", 2), ("torch.set_num_threads(4)", 4)])
def test_forked_pytorch_is_shared_unless_the_program_chose_even_the_default(choice, expected):
    code = f"""import torch, unspin
unspin.enable(threads=4)
{choice}
torch.ones(300, 300) @ torch.ones(300, 300)
with multiprocessing.get_context("fork").Pool(2) as pool:
    report.show(pool.starmap(torch.get_num_threads, [()] * 2)[0])
with multiprocessing.get_context("fork").Pool(2, torch.set_num_threads, [3]) as pool:
    report.show(pool.starmap(torch.get_num_threads, [()] * 2)[0])
import pickle
assert pickle.loads(pickle.dumps(torch.set_num_threads)) is torch.set_num_threads"""
    assert script(code, flags=["--no-folding"]) == [expected, 3]


def test_data_loader_workers_get_one_cpu_and_keep_pytorchs_one_thread(cpus):
    code = """import torch
report.load()
for answer in torch.utils.data.DataLoader([0], num_workers=1, collate_fn=lambda _: report.describe()):
    report.show(answer)
report.show(torch.get_num_threads())"""
    worker, parent = script(code, flags=["--pin", "--keep-openblas"])
    assert (worker["blas"], worker["openmp"][0], worker["cpus"], parent) == ([1], 1, cpus, 2)


def test_torch_multiprocessing_numbers_its_processes(cpus):
    code = """import torch.multiprocessing
torch.multiprocessing.start_processes(lambda _: report.show(report.describe()), nprocs=2, start_method="fork")"""
    workers = script(code, flags=["--pin"])
    assert each_has_one_of(cpus, workers)


def test_a_replacement_takes_the_cores_of_the_worker_that_left(cpus):
    code = """def where(barrier):
    barrier.wait(100)
    return sorted(os.sched_getaffinity(0))
context = multiprocessing.get_context("fork")
with context.Manager() as manager, context.Pool(2, maxtasksperchild=1) as pool:
    for _ in range(3):
        report.show(sorted(pool.map(where, [manager.Barrier(2)] * 2, 1)))"""
    assert script(code, flags=["--pin"]) == [[[cpu] for cpu in cpus]] * 3


def test_a_workers_own_children_inherit_its_share(rank):
    code = f"""import subprocess
with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(subprocess.call, [{str(rank)!r}, "true"])
subprocess.call({str(rank)!r})"""
    assert [answer["share"] for answer in script(code)] == [1, 2]


def test_a_plain_process_is_no_worker():
    code = """process = multiprocessing.get_context("fork").Process(target=lambda: report.show(report.describe()))
process.start()
process.join()"""
    assert counts(script(code)[0]) == {2}


def test_a_forked_worker_starts_no_blas_threads_that_it_will_not_use():
    code = """import numpy
with multiprocessing.get_context("fork").Pool(2) as pool:
    report.show(len(pool.map(os.listdir, ["/proc/self/task"] * 2)[0]))"""
    assert script(code) == script(code, flags=["--keep-openblas"]) == [1]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_are_shared_without_the_native_library(method):
    exported = {"OMP_NUM_THREADS": 2, "UNSPIN_EXPORTED": "OMP_NUM_THREADS=2"}
    code = f"""import multiprocessing, numpy, report
with multiprocessing.get_context({method!r}).Pool(2) as pool:
    worker = pool.map(report.describe, [None] * 2)[0]
    print(worker["blas"], worker["openmp"], report.sizes()["blas"])"""
    result = run(PYTHON, "-c", code, env={"PYTHONPATH": f"{FOLDER}{os.pathsep}{PROGRAMS}", **exported})
    assert (result.stdout, result.stderr) == ("[1] [2] [2]\n", "")
