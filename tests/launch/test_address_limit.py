"""Under a limit on the address space, pools start with no more threads than fit."""

import json
import os

import pytest

from tests.support.commands import PYTHON, UNSPIN, run

MULTIPLY = "import numpy; a = numpy.ones((300, 300)); print((a @ a).sum())"
PRINT_BLAS = "import threadpoolctl; print(*(pool['num_threads'] for pool in threadpoolctl.threadpool_info()))"
OWN_SIZE = "int(open('/proc/self/statm').read().split()[0]) * __import__('mmap').PAGESIZE"
PRINT_SIZE = f"print({OWN_SIZE})"
MIB = 1 << 20
needs_two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one thread must differ from the default")


def limited(size, stack=8, kind="as"):
    """The start of a command, with both limits in MiB."""
    return "prlimit", f"--{kind}={size * MIB}", f"--stack={stack * MIB}"


def size_of(code, threads):
    return int(run(PYTHON, "-c", f"{code}\n{PRINT_SIZE}", env={"OMP_NUM_THREADS": threads}).stdout.split()[-1]) // MIB


@pytest.mark.heavy
@needs_two_cpus
@pytest.mark.parametrize(("room", "stack"), [(25, 8), (270, 512)])
def test_numpy_starts_where_only_one_thread_fits(room, stack):
    limit, program = limited(size_of(MULTIPLY, 1) + room, stack), (PYTHON, "-c", MULTIPLY)
    assert run(*limit, *program, check=False, timeout=60).returncode != 0
    outside = run(*limit, UNSPIN, "run", *program)
    assert "1 thread per pool (an address-space limit of" in outside.stderr
    assert outside.stdout == run(UNSPIN, "run", *limit, *program).stdout == "27000000.0\n"


@pytest.mark.heavy
@needs_two_cpus
def test_a_thread_of_the_wheels_openblas_takes_a_stack_and_32_mib():
    prefix = ("prlimit", f"--stack={8 * MIB}", PYTHON, "-c", f"import numpy; {PRINT_SIZE}")
    one, two = (int(run(*prefix, env={"OMP_NUM_THREADS": threads}).stdout) for threads in (1, 2))
    assert 8 * MIB < two - one <= (8 + 32 + 2) * MIB


@pytest.mark.heavy
@needs_two_cpus
def test_a_pool_that_loads_later_fits_into_what_is_left():
    code = f"""import mmap, numpy
data = mmap.mmap(-1, (2048 - 250 << 20) - {OWN_SIZE})
import scipy.linalg
{PRINT_BLAS}"""
    sizes = sorted(map(int, run(UNSPIN, "run", *limited(2048), PYTHON, "-c", code).stdout.split()))
    assert sizes[0] == 1 < sizes[1]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("limit", "variables", "size"),
    [
        (limited(455), {}, 1),
        (limited(456), {}, 2),
        (limited(456, kind="data"), {}, 2),
        (limited(4096, 512), {}, 4),
        (limited(2048, 512), {}, 2),
        (limited(4096), {"OMP_STACKSIZE": "1G"}, 2),
        (limited(1024), {}, 4),
    ],
)
def test_the_budget_names_the_count_that_a_small_program_gets(team, four_of_eight, limit, variables, size):
    budget = json.loads(run(*limit, UNSPIN, "budget", "--format", "json", env=four_of_eight | variables).stdout)
    assert min(budget["threads"], budget["address_limit_threads"]) == size
    assert run(*limit, UNSPIN, "run", team, env=four_of_eight | variables).stdout == f"{max(size, 2)}\n"


def test_a_team_is_lowered_to_one_only_where_a_second_thread_has_no_room(team, four_of_eight):
    assert run(*limited(900, 512), UNSPIN, "run", team, env=four_of_eight).stdout == "1\n"


@pytest.mark.parametrize(
    ("flags", "variables", "size"),
    [(["--threads", "3"], {}, 3), (["--keep-threads"], {}, 8), ([], {"OMP_NUM_THREADS": 5}, 5)],
)
def test_a_count_that_was_asked_for_is_not_lowered(team, four_of_eight, flags, variables, size):
    assert run(*limited(300), UNSPIN, "run", *flags, team, env=four_of_eight | variables).stdout == f"{size}\n"


@pytest.mark.heavy
def test_each_worker_has_the_whole_limit(team, four_of_eight):
    assert run(*limited(456), UNSPIN, "run", "--workers", "2", team, env=four_of_eight).stdout == "2\n"
    code = f"import multiprocessing, os; multiprocessing.Pool(2).map(os.system, [{str(team)!r}, ':'])"
    assert run(*limited(456), UNSPIN, "run", PYTHON, "-c", code, env=four_of_eight).stdout == "2\n"


def test_the_budget_shows_the_limit():
    shown = run(*limited(160), UNSPIN, "budget").stdout
    assert "at most 1 thread (an address-space limit of 160 MiB, ulimit -v, with stacks of 8 MiB)" in shown
