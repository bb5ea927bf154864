"""Folding comes by every route, and stays away where it is turned off or would be seen."""

import shutil

import pytest

from tests.install.environments import counted, make_environment
from tests.runtime.harness import (
    ONE_CPU,
    TIMEOUT,
    Programs,
    assert_same_outcome,
    assert_served,
    at_random,
    on_ours,
    on_stock,
)
from tests.runtime.hazards import EXIT_STATUSES, EXPECTING_GUESTS, MODES, NO_CORE_FILE, TEAM, cases_of
from tests.support.commands import PYTHON, unspin

LOAD = "library = ctypes.CDLL(sys.argv[1])"
ENABLE = "import unspin; assert unspin.enable(keep_threads=True)"
CALL = "sys.exit(library.main(2, (ctypes.c_char_p * 2)(b'', sys.argv[2].encode())))"
# With no preload, each guard has to reach the library's imports in another way.
GUARDED = cases_of("kernel_thread.c", "children.c", "handlers.c")
SAMPLE = [
    ("folded/waits.c", "spin_barrier"),
    ("folded/kernel_thread.c", "id_by_gettid"),
    ("folded/kernel_thread.c", "user"),
    ("folded/handlers.c", "sent_by_pthread_kill"),
]
TOOLS = {
    "gdb": ("gdb", "-nx", "-batch", "-ex=run", "--args"),
    "strace": ("strace", "-f", "-e", "trace=none", "-o", "/dev/null"),
    "valgrind": ("valgrind", "-q", "--error-exitcode=9"),
}


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    return Programs(tmp_path_factory.mktemp("libraries"), "-shared", "-fPIC")


@pytest.fixture(scope="module")
def installed_python(tmp_path_factory):
    python = make_environment(tmp_path_factory.mktemp("installed"), libraries=False)
    unspin("install", "--python", python)
    return python


def check_without_launcher(python, steps, library, case):
    def command(interpreter, *statements):
        return *NO_CORE_FILE, *ONE_CPU, interpreter, "-c", "; ".join(["import ctypes, sys", *statements]), library, case

    expected = on_stock(*command(PYTHON, LOAD, CALL), env=TEAM, check=False)
    assert expected.returncode == EXIT_STATUSES.get(case, 0), expected.stderr
    result, counts = counted(*command(python, *steps, CALL), env=EXPECTING_GUESTS, check=False, timeout=TIMEOUT)
    assert_same_outcome(result, expected)
    assert counts.regions_folded > 0


@pytest.mark.parametrize(("name", "case"), GUARDED)
def test_enable_folds_and_guards_a_library_that_is_loaded(libraries, name, case):
    check_without_launcher(PYTHON, [LOAD, ENABLE], libraries[name], case)


@pytest.mark.parametrize(("name", "case"), SAMPLE)
def test_enable_folds_and_guards_a_library_that_loads_later(libraries, name, case):
    check_without_launcher(PYTHON, [ENABLE, LOAD], libraries[name], case)


@pytest.mark.parametrize(("name", "case"), SAMPLE)
def test_install_folds_and_guards(installed_python, libraries, name, case):
    check_without_launcher(installed_python, [LOAD], libraries[name], case)


def assert_unfolded(result, stats):
    assert "done" in result.stdout.splitlines()
    assert_served(stats)
    assert stats["regions_folded"] == stats["regions_run_by_caller"] == stats["rescues"] == 0


@pytest.mark.parametrize("mode", MODES)
def test_the_variable_turns_it_off(programs, mode):
    prefix, env = MODES[mode]
    assert_unfolded(
        *on_ours(*prefix, programs["folded/lifetimes.c"], "steady", env=TEAM | env | {"UNSPIN_NO_FOLDING": 1})
    )


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_sees_each_member_on_its_thread(programs, tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    assert_unfolded(*on_ours(*TOOLS[tool], programs["folded/lifetimes.c"], "steady", env=TEAM | at_random()))


@pytest.mark.parametrize("sanitizer", ["address", "thread", "leak"])
def test_a_sanitizer_sees_each_member_on_its_thread(tmp_path, sanitizer):
    program = Programs(tmp_path, f"-fsanitize={sanitizer}")["folded/lifetimes.c"]
    # ThreadSanitizer cannot see how a runtime that was built without it orders its threads.
    env = TEAM | at_random() | {"TSAN_OPTIONS": "report_bugs=0"}
    assert_unfolded(*on_ours("setarch", "--addr-no-randomize", program, "steady", env=env))


def test_a_bound_team_keeps_its_threads(programs):
    env = TEAM | at_random() | {"OMP_PROC_BIND": "true"}
    assert_unfolded(*on_ours(programs["folded/lifetimes.c"], "steady", env=env))


def test_priority_inheriting_mutexes_keep_their_threads(tmp_path):
    program = Programs(tmp_path, "-DINHERITS_PRIORITY")["folded/locks.c"]
    assert_unfolded(*on_ours(program, "error_checking", env=TEAM | at_random()))
