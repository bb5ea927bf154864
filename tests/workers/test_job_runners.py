"""Test runners, task queues and the like, each the real thing."""

import json
import os
import shutil
import signal
import subprocess
import time

import pytest

from tests.support.commands import PYTHON, UNSPIN, clean_environment, run, unspin
from tests.workers.support import PROGRAMS, answers, counts, each_has_one_of, is_pinned_to_one_core

pytestmark = pytest.mark.heavy

# In the usual base folder, it would take the time to delete what earlier runs left there.
XDIST = (PYTHON, "-m", "pytest", "-p", "xdist.plugin", "--basetemp=temporary")
EACH_WORKER_ANSWERS = """
import json, os, pathlib, report
report.load()  # as early as a conftest.py can
def pytest_sessionfinish():
    pathlib.Path(os.environ.get("PYTEST_XDIST_WORKER", "main") + ".json").write_text(json.dumps(report.describe()))
"""


def saved_answers(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]


def test_xdists_workers_get_their_share_and_their_cores(tmp_path, cpus):
    (tmp_path / "conftest.py").write_text(EACH_WORKER_ANSWERS)
    (tmp_path / "test_one.py").write_text("def test_one(): pass")
    env = {"PYTHONPATH": PROGRAMS, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
    result = unspin("run", "--pin", *XDIST, "-n", 2, cwd=tmp_path, env=env)
    assert "warning" not in result.stderr
    *workers, main = saved_answers(tmp_path)
    assert (counts(main), *map(is_pinned_to_one_core, workers)) == ({2}, True, True)
    assert each_has_one_of(cpus, workers)


@pytest.mark.parametrize(("tests", "size"), [(1, 8), (4, 2)])
def test_xdists_workers_divide_the_cpus_by_the_tests_that_there_are(tmp_path, eight_cpus, tests, size):
    (tmp_path / "conftest.py").write_text("import numpy")
    (tmp_path / "test_size.py").write_text(f"""import pytest, report
@pytest.mark.parametrize("_", range({tests}))
def test_size(_): assert report.sizes()["blas"] == [{size}]""")
    env = {"PYTHONPATH": PROGRAMS, "LD_PRELOAD": eight_cpus, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
    result = unspin("run", *XDIST, "-n", 4, cwd=tmp_path, env=env)
    assert f"{tests} passed" in result.stdout and "warning" not in result.stderr


def test_celerys_prefork_workers_get_their_share_and_their_cores(tmp_path, cpus):
    queue = tmp_path / "queue"
    queue.mkdir()
    run(PYTHON, PROGRAMS / "tasks.py", cwd=queue)
    celery = (PYTHON, "-m", "celery", "-A", "tasks", "worker", "--concurrency=2", "--without-mingle")
    env = clean_environment(PYTHONPATH=PROGRAMS, LOAD_ON_IMPORT=1)
    with subprocess.Popen([UNSPIN, "run", "--pin", *celery], env=env, cwd=queue, start_new_session=True) as server:
        try:
            deadline = time.monotonic() + 200
            while len(workers := saved_answers(tmp_path)) < 2:
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
        finally:
            os.killpg(server.pid, signal.SIGKILL)
    assert [is_pinned_to_one_core(worker) for worker in workers] == [True] * 2
    assert each_has_one_of(cpus, workers)


@pytest.fixture
def parallel(tmp_path, eight_cpus):
    """Runs GNU parallel on what looks like 8 CPUs, and gives its jobs' shares."""
    if not shutil.which("parallel"):
        pytest.skip("GNU parallel is not installed")

    def shares(*command, env=None, **options):
        machine = {"LD_PRELOAD": eight_cpus, "PARALLEL_CPUINFO": "processor : 0\n" * 8, "HOME": tmp_path}
        result = run(*command, env=machine | (env or {}), **options)
        return [json.loads(line)["share"] for line in result.stdout.splitlines()]

    return shares


@pytest.mark.parametrize(
    ("options", "inputs", "share"),
    [
        ("-j2", "::: a b c", 4),
        ("-k --jobs 4", "::: a b c d", 2),
        ("--joblog /dev/null -kP 2", "::: a b c", 4),
        ("--max-procs=1", "::: a b", 8),
        ("-j 50%", "::: a b ::: c d", 2),
        ("-j -6", "::: a b c", 4),
        ("", "::: a b", 4),  # fewer jobs than slots
        ("-j0", "::: a b :::+ c d", 4),
        ("-j8 -j2", "::: a b c", 4),
        ("-j2", "-j8 ::: a b c", 4),  # the command's own option
        ("-j2 --compress", "-j8 ::: a b c", 4),
        ("--keep-order", "-j1 ::: a b c d", 2),
    ],
)
def test_gnu_parallels_jobs_get_their_share(parallel, rank, options, inputs, share):
    shares = parallel(UNSPIN, "run", "parallel", *options.split(), rank, *inputs.split())
    assert set(shares) == {share}


def test_its_slots_are_read_wherever_they_were_given(parallel, rank, tmp_path):
    inside = ("parallel", UNSPIN, "run", rank)
    assert parallel(*inside, input="a\nb\n") == [1, 1]
    assert parallel(*inside, input="a\nb\n", env={"PARALLEL": "-k -j 4"}) == [2, 2]
    (tmp_path / ".parallel/config").write_text("# -j8\n--jobs 2\n")
    assert parallel(*inside, input="a\nb\n") == [4, 4]
    assert parallel("parallel", "--plain", *inside[1:], input="a\n") == [1]
    (tmp_path / "jobs").write_text("4")
    assert parallel("parallel", "-j", tmp_path / "jobs", *inside[1:], input="a\n") == [8]


@pytest.mark.parametrize("options", ["", "-j +1", "-j -1", "-j 150%"])
def test_we_count_the_slots_that_it_counts(tmp_path, options):
    """On the real mask. Its slots are what a job's claim names: [job-PID:INDEX/SLOTS]."""
    command = ("parallel", *options.split(), 'echo "$UNSPIN_RANKS"; :')
    env = {"HOME": tmp_path}
    allowed = run("parallel", *options.split(), "echo {= $_ = $Global::max_jobs_running =}", input="a\n", env=env)
    claim = unspin("run", *command, input="a\n", env=env).stdout.strip()
    assert (claim.rstrip("]").partition("/")[2] or "1") == allowed.stdout.strip()


def test_its_shares_nest(parallel, rank):
    assert parallel(UNSPIN, "run", "parallel", "-j2", f"parallel -j2 -I@ {rank} ::: a b; :", ":::", "c", "d") == [2] * 4


def test_a_task_that_a_job_hands_to_a_scheduler_keeps_its_own_allocation(parallel, rank, tmp_path):
    saved = tmp_path / "environment"
    # Like the real one, this srun is given the task's program and sends its own environment on.
    srun = shutil.copy(shutil.which("env"), tmp_path / "srun")
    parallel(UNSPIN, "run", "parallel", "-j8", f"{srun} -0 -u {rank} > {saved}; :", input="a\n")
    env = dict(entry.split("=", 1) for entry in saved.read_text().split("\0") if entry)
    assert env["UNSPIN_SHARE"].startswith("1@")
    env["SLURM_CPUS_PER_TASK"] = "4"
    assert parallel(rank, env=env) == [4]
    code = f"import multiprocessing, os; multiprocessing.Pool(2).map(os.system, [{str(rank)!r}, ':'])"
    assert parallel(PYTHON, "-c", code, env=env) == [2]


def test_its_jobs_are_pinned_by_their_slot(rank, cpus, tmp_path):
    # Each waits for the other, which could otherwise reuse its slot.
    job = f"touch {{}}; until [ -e a ] && [ -e b ]; do sleep 0.01; done; {rank}"
    jobs = answers("parallel", "-j2", job, ":::", "a", "b", flags=["--pin"], env={"HOME": tmp_path}, cwd=tmp_path)
    assert each_has_one_of(cpus, jobs)
