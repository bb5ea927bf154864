"""Concurrent callers get their own results, and a fork during a call harms neither parent nor child."""

import json
import platform

import pytest

from tests.openblas.builds import GUARDED, PROGRAMS, beside, cured, openblas, stand_in
from tests.support.commands import PYTHON, run, run_with_stats
from unspin.native import library_path

# The arguments of crowd.c: OpenBLAS's threads, calls, forks, and what each caller does.
WIDE_PRODUCTS = (4, 100, 0, "nnttuu")
FORKS = (3, 0, 4, "ntlv")


def guarded(*command, **options):
    result, stats = run_with_stats(*command, flags=["--keep-threads"], **options)
    (copy,) = stats["openblas"]
    assert (copy["guarded"], copy["unguarded_reason"]) == (True, None)
    return result.stdout, copy


@pytest.fixture
def wrong_results(program):
    def wrong_results(name, *arguments):
        return int(cured(program("crowd"), openblas(name), *arguments, env=beside(openblas(name))))

    return wrong_results


@pytest.mark.parametrize("name", GUARDED)
def test_wide_products_keep_their_own_values(wrong_results, name):
    assert wrong_results(name, *WIDE_PRODUCTS) == 0


@pytest.mark.parametrize("name", [*GUARDED, pytest.param("debian-openmp", marks=pytest.mark.heavy)])
def test_a_fork_during_threaded_calls(wrong_results, name):
    assert wrong_results(name, *FORKS) == 0


def test_a_fork_during_single_threaded_calls(program):
    assert guarded(program("crowd"), openblas("numpy"), 1, 0, 60, "xx")[0] == "0\n"


@pytest.mark.parametrize("late", [(), (library_path(),)], ids=["run", "enable"])
def test_a_fork_handler_may_wait_for_a_lock_that_callers_hold(program, late):
    command = (program("crowd"), openblas("numpy"), 2, 5, 6, "mm", *late)
    assert (run(*command).stdout if late else cured(*command)) == "0\n"


@pytest.mark.parametrize("mishap", ["lock", "jump", "exit"])
def test_a_fork_waits_for_no_call_that_cannot_end(program, mishap):
    assert cured(program("awkward_fork"), openblas("debian-pthread"), mishap) == "right\n"


@pytest.mark.parametrize("name", GUARDED[:2])
def test_the_guards_go_in_beside_threads_that_never_rest(program, name):
    command = (program("crowd"), openblas(name), 3, 6, 1, "ntu", library_path())
    assert run(*command, env=beside(openblas(name))).stdout == "0\n"


def test_a_fork_waits_for_a_call_that_began_before_the_guards(program):
    # The guards go in once the caller has run for a while, which takes it seconds if it yields to a busy machine.
    env = {"LD_PRELOAD": program("clobbering_yield", "-shared", "-fPIC")}
    assert run(program("crowd"), openblas("debian-pthread"), 2, 5, 1, "j", library_path(), env=env).stdout == "0\n"


@pytest.mark.parametrize("flags", [("-O0",), ("-O2", "-fcf-protection")], ids=["unoptimised", "endbr"])
def test_a_build_whose_waits_are_not_proved_is_guarded(program, tmp_path, flags):
    if platform.machine() != "x86_64":
        flags = flags[:1]
    output, copy = guarded(program("run_stand_in"), stand_in(tmp_path, "stores", "-DHAS_POOL", *flags))
    assert (output, copy["cured"]) == ("no stale buffer\n1\n", False)


def test_the_option_leaves_the_guards_out_too(program, tmp_path):
    command = (program("run_stand_in"), stand_in(tmp_path, "waits", "-DHAS_POOL"))
    result, stats = run_with_stats(*command, flags=["--keep-openblas"])
    assert result.stdout == "stale buffer\n1\n"
    assert [copy["unguarded_reason"] for copy in stats["openblas"]] == ["UNSPIN_KEEP_OPENBLAS is set"]


def test_a_library_of_intels_is_left_alone(program, tmp_path):
    library = stand_in(tmp_path, "waits", "-DHAS_POOL", "-Wl,-soname,libmkl_stand_in.so")
    result, stats = run_with_stats(program("run_stand_in"), library)
    assert (result.stdout, stats["openblas"]) == ("stale buffer\n1\n", [])


def test_python_forks_beside_products_after_a_late_enable():
    result = run(PYTHON, PROGRAMS / "forks_beside.py", env={"OPENBLAS_NUM_THREADS": 2})
    assert json.loads(result.stdout) == {"wrong": 0, "children": [0] * 8}
