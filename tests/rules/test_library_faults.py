"""Faults of real libraries get their rule, their healthy twins get none, and each promised cure is tried."""

import re
import shutil

import pytest

from tests.catalog.work import NUMBA, work_on
from tests.observe.support import (
    BUDGET,
    HANG,
    PASSIVE,
    needs_two_cpus,
    observe,
    only_fault,
    own_faults,
    plugin,
    pools_of,
    program,
    serial_children,
)
from tests.rules.fixes import applied, assert_fixes
from tests.rules.states import BEFORE_FORK, ENDLESS, SERIAL, counters
from tests.support.commands import PYTHON, UNSPIN, run, unspin
from unspin.rules import judge

pytestmark = [pytest.mark.heavy, needs_two_cpus]

FORK = """
work(){before_fork}
if os.fork() == 0:
    while time.process_time() < {seconds}:
        {in_child}
    os._exit(0)
print("child", os.wait()[1])
"""


def forking(name, layer, folder, in_child="work()", seconds=0.6):
    script = FORK.format(before_fork=BEFORE_FORK, in_child=in_child, seconds=seconds)
    return PYTHON, "-c", work_on(name, layer, folder) + script


@pytest.mark.parametrize(("name", "title"), [("polars", "polars"), ("rayon", "rayon"), ("jax", "JAX")])
def test_a_child_that_hangs_in_a_pool(name, title, tmp_path):
    finding = only_fault(observe(*forking(name, "", tmp_path), **HANG), "fork-after-pool")
    assert title in finding.summary
    assert not finding.cured_by_run and "unspin run" not in finding.fix


def test_a_child_that_numba_ends(tmp_path):
    command = forking("numba", "omp", tmp_path)
    finding = only_fault(observe(*command), "fork-after-pool")
    assert finding.summary.startswith("numba ends a forked child")
    assert finding.cured_by_run
    assert unspin("run", *command).stdout == "child 0\n"


@pytest.mark.parametrize(("name", "title"), [("opencv", "OpenCV"), ("onnxruntime", "ONNX Runtime")])
def test_a_child_that_runs_a_pool_serially(name, title, tmp_path):
    endless = forking(name, "", tmp_path, seconds=ENDLESS)
    record = observe(*endless, **SERIAL)
    (finding,) = serial_children(record)
    assert own_faults(record).keys() <= {finding.rule}
    assert title in finding.summary
    command, ending = (forking(name, "", tmp_path), {}) if finding.cured_by_run else (endless, SERIAL)
    assert finding.cured_by_run == (not serial_children(observe(UNSPIN, "run", *command, **ending)))


@pytest.mark.parametrize(
    ("name", "in_child"), [("tokenizers", "pass"), ("opencv", "pass"), ("polars", "pass"), ("pyarrow", "work()")]
)
def test_a_healthy_fork_is_quiet(name, in_child, tmp_path):
    record = observe(*forking(name, "", tmp_path, in_child))
    assert not own_faults(record) and not serial_children(record)


def test_a_childs_own_deadlock_is_not_blamed_on_a_pool(tmp_path):
    command = forking("polars", "", tmp_path, "import threading; threading.Event().wait()")
    findings = own_faults(observe(*command, **HANG))
    assert "unexplained" in findings and "fork-after-pool" not in findings


CALLERS = """
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
work()
together = Barrier({callers})
with ThreadPoolExecutor({callers}) as pool:
    print(len(set(pool.map(lambda _: (together.wait(), work())[1], range(200)))))
"""


def test_two_callers_of_the_workqueue():
    command, env = (PYTHON, "-c", NUMBA + CALLERS.format(callers=2)), {"NUMBA_THREADING_LAYER": "workqueue"}
    finding = only_fault(observe(*command, env=env), "concurrent-callers")
    assert "two threads" in finding.summary and "NUMBA_THREADING_LAYER=workqueue" in finding.evidence[1]
    assert finding.cured_by_run
    assert unspin("run", *command, env=env).stdout == "1\n"
    assert_fixes(finding, *command, env=env, way=2)


def test_callers_that_take_turns_are_quiet():
    assert not own_faults(
        observe(PYTHON, "-c", NUMBA + CALLERS.format(callers=1), env={"NUMBA_THREADING_LAYER": "workqueue"})
    )


# The observer reads the main thread's count as that begins to wait. With this interval, it never waits for the GIL.
LET_MAIN_WAIT = """
import sys, time
sys.setswitchinterval(100)
def let_main_wait():
    while open("/proc/self/stat").read().split()[2] != "S":
        time.sleep(0.01)
"""


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize(
    ("steps", "is_ignored"),
    [
        ("limit(); pool.submit(work).result()", True),
        ("pool.submit(work).result(); limit(); pool.submit(lambda: let_main_wait() or work()).result()", True),
        ("limit(); pool.submit(lambda: (limit(), work())).result()", False),
        ("pool.submit(lambda: (limit(), work())).result(); work()", False),
        ("limit().restore_original_limits(); pool.submit(work).result()", False),
    ],
    ids=["new-thread", "old-thread", "in-both", "in-the-worker", "lifted"],
)
def test_a_limit_in_the_main_thread(compiler, steps, is_ignored):
    library = program("plugin.cpp", "-shared", "-fPIC", compiler=compiler)
    script = (
        f"import concurrent.futures, ctypes, threadpoolctl{LET_MAIN_WAIT}"
        f"work, pool = ctypes.CDLL({str(library)!r}).team_size, concurrent.futures.ThreadPoolExecutor(1)\n"
        f"limit = lambda: threadpoolctl.threadpool_limits(1)\n{steps}"
    )
    findings = own_faults(observe(PYTHON, "-c", script, env=PASSIVE))
    assert list(findings) == ["limit-in-one-thread"] * is_ignored
    if is_ignored and compiler == "g++":
        assert_fixes(findings["limit-in-one-thread"], PYTHON, "-c", script, env=PASSIVE)


def has_had_many_jobs(tree):
    """Beside other load a job can cost a time slice, not all of which shows as spin. Quicker jobs outweigh those."""
    root = tree.live.get(tree.root)
    libraries = counters(root)
    spin = sum(each.idle_spin_ns + each.worker_spin_ns for each in libraries) / 1e9
    uses = [use for use in pools_of(tree) if use.library]
    cpu, jobs = sum(use.cpu_seconds for use in uses), max((each.jobs for each in (*uses, *libraries)), default=0)
    busiest = max(uses, key=lambda use: use.cpu_seconds, default=None)
    if jobs < 3000 * BUDGET.logical_cpus or busiest.cpu_seconds < max(0.3, root.ledger.total().cpu / 5):
        return False
    return cpu - spin < jobs * (8e-6 if busiest.pool == "openblas" else 20e-6)


@pytest.mark.parametrize(
    ("title", "script"),
    [
        ("OpenBLAS", "from scipy.linalg import lapack; a = numpy.eye(20); work = lambda: lapack.dtrtrs(a, a[:, :4])"),
        ("numexpr", "import numexpr; a = numpy.ones(4000); work = lambda: numexpr.evaluate('a + 1', {'a': a})"),
    ],
)
def test_tiny_jobs(title, script):
    command = PYTHON, "-c", f"import numpy, sys; {script}\nfor _ in range(int(sys.argv[1])): work()"
    finding = only_fault(observe(*command, ENDLESS, until=has_had_many_jobs), "tiny-jobs")
    assert finding.summary.startswith(title)
    assert_fixes(finding, *command, 60_000)


def test_large_factorizations_are_not_tiny_jobs():
    script = "import numpy; a = numpy.random.rand(900, 900)\nfor _ in range(8): numpy.linalg.solve(a, a @ a)"
    assert not own_faults(observe(PYTHON, "-c", script))


def test_binding_narrows_the_mask_before_openblas_loads():
    script = (
        f"import ctypes; ctypes.CDLL({str(plugin())!r})\n"
        "import numpy, threadpoolctl; a = numpy.ones((1200, 1200)); a @ a @ a @ a\n"
        "print(*(pool['num_threads'] for pool in threadpoolctl.threadpool_info() if pool['user_api'] == 'blas'))"
    )
    env = {"OMP_PROC_BIND": "true"}
    finding = only_fault(observe(PYTHON, "-c", script, env=env), "narrowed-affinity")
    assert re.match(
        r"OMP_PROC_BIND narrowed the CPU mask to 1 of \d+ CPUs before OpenBLAS .* 1 thread", finding.summary
    )
    assert finding.cured_by_run == (unspin("run", PYTHON, "-c", script, env=env).stdout != "1\n")


def test_binding_narrows_the_mask_before_a_second_runtime_loads():
    script = "import sklearn.utils._openmp_helpers, torch; a = torch.ones(900, 900); a @ a"
    record = observe(PYTHON, "-c", script, env={"OMP_PLACES": "threads"})
    assert "PyTorch" in only_fault(record, "narrowed-affinity").summary
    assert "duplicate-openmp" not in [finding.rule for finding in judge(record)]


GEMM = (PYTHON, "-c", "import numpy; a = numpy.ones((300, 300)); print((a @ a).sum())")


@pytest.fixture(scope="module")
def needed_by_one_thread():
    script = f"{GEMM[2]}; print(open('/proc/self/status').read())"
    return int(re.search(r"VmPeak:\s*(\d+)", run(PYTHON, "-c", script, env={"OMP_NUM_THREADS": 1}).stdout)[1]) << 10


def limited(size, stack=8 << 20):
    return "sh", "-c", f'ulimit -s {stack >> 10}; ulimit -v {size >> 10}; exec "$@"', "sh", *GEMM


@pytest.mark.parametrize(("spare", "stack"), [(30 << 20, 8 << 20), (150 << 20, 200 << 20)], ids=["buffer", "stack"])
def test_the_count_that_is_said_to_fit_does(needed_by_one_thread, spare, stack):
    command = limited(needed_by_one_thread + spare, stack)
    (finding,) = own_faults(observe(*command)).values()
    assert "ulimit -v" in finding.summary and finding.summary.endswith("A count of 1 fits.")
    settings = "\n".join(re.findall("(?m)^export .*", finding.fix))
    assert "export OPENBLAS_NUM_THREADS=1" in settings
    assert run(*command, env=applied(settings)).stdout == "27000000.0\n"
    assert finding.cured_by_run
    assert unspin("run", *command).stdout == "27000000.0\n"


def test_no_count_fits(needed_by_one_thread):
    command = limited(needed_by_one_thread - (25 << 20))
    finding = only_fault(observe(*command), "address-limit")
    assert "No thread count fits" in finding.summary
    assert not finding.cured_by_run
    assert run(*command, env={"OPENBLAS_NUM_THREADS": 1}, check=False).returncode


def test_a_program_that_wants_too_much_is_not_blamed_on_threads():
    script = "import mmap, numpy; mmap.mmap(-1, 1 << 40)"
    record = observe("sh", "-c", 'ulimit -v 64000000; "$0" -c "$1"', PYTHON, script)
    assert any("ulimit -v" in line for line in only_fault(record, "unexplained").evidence)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["Rscript", "-e", "Sys.setenv(OPENBLAS_NUM_THREADS = 1); a <- diag(600); b <- a %*% a"], "starts R"),
        (["octave-cli", "--eval", "setenv('OPENBLAS_NUM_THREADS', '1'); a = rand(600); a *= a;"], "starts Octave"),
    ],
    ids=["r", "octave"],
)
def test_a_late_setting_in_another_language(command, words):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    assert words in only_fault(observe(*command), "late-setting").fix
