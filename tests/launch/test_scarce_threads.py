"""Programs start under pids.max, `ulimit -u` and an old Docker's filter, and doctor's advice for them works."""

import os
import platform
import re
from pathlib import Path

import pytest

from tests.catalog.work import work_on
from tests.observe.support import doctor, faults, needs_two_cpus, observe
from tests.support.cgroups import pids_limit
from tests.support.commands import PYTHON, UNSPIN, run, unspin
from tests.support.compiling import build
from tests.support.machines import preload_for
from unspin.record.storage import load_record

pytestmark = needs_two_cpus
# The pools of NumPy, SciPy and OpenMP. It prints a product, and the threads of each.
THREE_POOLS = """import ctypes, numpy, scipy.linalg, threadpoolctl
body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
ctypes.CDLL("libgomp.so.1").GOMP_parallel(body, None, 0, 0)
a = numpy.ones((300, 300))
pools = sorted((pool["user_api"], pool["num_threads"]) for pool in threadpoolctl.threadpool_info())
print(int(scipy.linalg.blas.dgemm(1, a @ a, a)[0, 0]), *(threads for _, threads in pools))"""
PROGRAM = (PYTHON, "-c", THREE_POOLS)
# Leaves root's files readable, but holds the process to `ulimit -u`. No account has this number, and no other test may
# use it: the limit counts all of a user's tasks.
AS_A_USER = "import os; os.setresuid(61100, 0, 0)"


@pytest.fixture(scope="module")
def old_docker(tmp_path_factory):
    if platform.machine() != "x86_64" or tuple(map(int, platform.libc_ver()[1].split("."))) < (2, 34):
        pytest.skip("needs x86-64 and glibc 2.34, where threads start by clone3")
    source = Path(__file__).parents[1] / "system" / "refusing.c"
    return build(source, tmp_path_factory.mktemp("filter") / "refusing", openmp=False), "clone3"


def advised_variables(finding):
    return dict(re.findall(r"^export (\w+)=(\d+)$", finding.fix, re.MULTILINE))


def test_with_room_for_one_more_task_it_goes_to_openmp_and_doctors_count_works_too():
    with pids_limit(2) as limited:
        result = run(*limited, UNSPIN, "run", *PROGRAM)
        finding = faults(observe(*limited, *PROGRAM))["thread-creation-failed"]
        advised = run(*limited, *PROGRAM, env=advised_variables(finding))
    assert result.stdout == "90000 1 1 2\n"
    assert "1 thread per pool (a limit of 2 tasks, pids.max;" in result.stderr
    assert "pids.max" in finding.summary and finding.cured_by_run
    assert advised.stdout == "90000 1 1 1\n"


def test_counts_follow_from_the_limit_and_not_from_what_others_hold_unless_no_pool_could_start(tmp_path):
    env = {"LD_PRELOAD": preload_for(64, tmp_path)}

    def beside(tasks):
        holder = "import subprocess, sys, threading, time\n"
        holder += f"for _ in range({tasks} - 1): threading.Thread(target=time.sleep, args=[99], daemon=True).start()\n"
        with pids_limit(17) as limited:
            command = (PYTHON, "-c", holder + "subprocess.run(sys.argv[1:])", UNSPIN, "run", *PROGRAM)
            return run(*limited, *command, env=env).stdout

    assert beside(1) == beside(4) == "90000 5 5 5\n"
    assert beside(10) == "90000 1 5 1\n"


def test_workers_divide_the_limit(tmp_path):
    env = {"LD_PRELOAD": preload_for(64, tmp_path), "MPI_LOCALRANKID": 0, "MPI_LOCALNRANKS": 4}
    with pids_limit(40) as limited:
        assert run(*limited, UNSPIN, "run", *PROGRAM, env=env).stdout == "90000 3 3 3\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, and an installation that other users can read")
def test_a_users_limit_that_is_nearly_used_up():
    # Root's capabilities would lift the limit.
    prefix = ("setpriv", "--bounding-set=-sys_resource,-sys_admin", "prlimit", "--nproc=12")
    threads = "for _ in range(11): threading.Thread(target=time.sleep, args=[99], daemon=True).start()"
    program = (PYTHON, "-c", f"{AS_A_USER}\nimport threading, time\n{threads}\n{THREE_POOLS}")
    assert run(*prefix, UNSPIN, "run", *program).stdout == "90000 1 1 1\n"
    finding = faults(observe(*prefix, *program))["thread-creation-failed"]
    assert "limit of 12 tasks (ulimit -u)" in finding.summary
    assert advised_variables(finding) == {"OMP_NUM_THREADS": "1"}


def test_under_an_old_dockers_filter_one_thread_does_the_work(old_docker):
    assert run(*old_docker, UNSPIN, "run", *PROGRAM).stdout == "90000 1 1 1\n"
    enabled = (PYTHON, "-c", f"import unspin; unspin.enable()\n{THREE_POOLS}")
    assert run(*old_docker, *enabled).stdout == "90000 1 1 1\n"
    assert not faults(doctor("--", *old_docker, UNSPIN, "run", *PROGRAM)[0])


def test_doctor_runs_under_that_filter_and_names_it(old_docker, tmp_path):
    run(*old_docker, UNSPIN, "doctor", "--save", tmp_path / "record.json", "--", *PROGRAM, check=False)
    finding = faults(load_record(tmp_path / "record.json"))["thread-creation-failed"]
    assert "seccomp" in finding.summary and finding.cured_by_run
    assert run(*old_docker, *PROGRAM, env=advised_variables(finding)).stdout == "90000 1 1 1\n"


def test_a_filter_that_lets_threads_start_changes_no_count(old_docker):
    assert run(old_docker[0], "flock", UNSPIN, "run", *PROGRAM).stdout == unspin("run", *PROGRAM).stdout


@pytest.mark.heavy
def test_tbb_works_under_that_filter(old_docker, tmp_path):
    program = (PYTHON, "-I", "-c", f"{work_on('tbb', '', tmp_path)}print(work())")
    assert run(*old_docker, UNSPIN, "run", *program).stdout == run(*program).stdout


@pytest.mark.heavy
def test_numexpr_is_imported_under_that_filter(old_docker):
    code = "import numexpr; print(numexpr.evaluate('1 + 1'), numexpr.get_num_threads())"
    assert run(*old_docker, UNSPIN, "run", PYTHON, "-c", code).stdout == "2 1\n"


@pytest.mark.heavy
def test_numbas_workqueue_starts_no_more_threads_than_fit(tmp_path):
    env = {"LD_PRELOAD": preload_for(64, tmp_path), "NUMBA_THREADING_LAYER": "workqueue"}
    code = "import numba, os; print(numba.get_num_threads(), len(os.listdir('/proc/self/task')))"
    with pids_limit(17) as limited:
        assert run(*limited, UNSPIN, "run", PYTHON, "-c", code, env=env).stdout == "5 10\n"
