"""Libraries that bring their own runtimes, loaded in every way and at every moment. See programs/loading/host.c."""

import itertools
import re
import shutil
import struct

import pytest

from tests.runtime.harness import (
    PROGRAMS,
    assert_passed_through,
    assert_served,
    at_random,
    compare,
    folded_like_stock,
    on_ours,
    served,
    served_like_stock,
)
from tests.support.commands import PYTHON, run
from tests.support.compiling import build
from unspin.native import library_path

THREE = {"OMP_NUM_THREADS": 3}


def members(output):
    return [int(line.split()[1]) for line in output.splitlines()]


@pytest.mark.parametrize("modes", ["local local local", "lazy lazy lazy", "global local lazy", "local global local"])
@pytest.mark.parametrize("order", list(itertools.permutations(["system", "a", "silent"])), ids="-".join)
def test_each_library_follows_the_count_of_the_copy_it_is_bound_to(plugins, order, modes):
    loads = " ".join(f"{mode}:{name}" for mode, name in zip(modes.split(), order, strict=True))
    steps = f"{loads} limit:system:2 limit:a:4 limit:silent:5 run:system run:a run:silent limit:a:6 run:silent run:a"
    output = served_like_stock(*plugins.command(steps), env=THREE)
    if "global" not in modes:
        assert members(output) == [2, 4, 5, 5, 6]


def test_copy_loaded_after_the_pool_exists(plugins):
    steps = "local:a limit:a:2 run:a local:b run:b run:a global:system limit:system:5 local:silent run:silent run:b"
    assert members(folded_like_stock(*plugins.command(steps), env=THREE)) == [2, 3, 2, 5, 3]


@pytest.mark.parametrize(
    "step", ["local:silent run:b:silent", "inside:b:silent", "beside:b:silent", "local:a beside:b:eager"]
)
def test_library_loaded_late_shares_the_team(plugins, step):
    folded_like_stock(*plugins.command(f"local:b run:b {step} run:b"), env=THREE)


def test_regions_in_a_constructor_and_a_destructor(plugins):
    folded_like_stock(*plugins.command("local:eager local:a run:eager close:eager local:eager run:a"), env=THREE)


def test_libraries_unloaded_and_replaced_at_the_same_address(plugins):
    # Stock libgomp crashes when it is unloaded under its workers, so there is nothing to compare with.
    steps = "local:a limit:a:2 run:a close:a local:b limit:b:4 run:b close:b " * 20
    assert members(served(*plugins.command(steps))) == [2, 4] * 20


def test_lazily_bound_library_gets_the_team_that_it_is_told_of(plugins):
    # The library itself checks its team against omp_get_max_threads.
    assert served(*plugins.command("lazy:a global:system limit:a:2 limit:system:4 run:a run:a"), env=THREE)


def test_forks_between_loads(plugins):
    steps = "local:a limit:a:2 run:a fork run:a local:b run:b fork run:b fork local:system run:system run:a"
    assert members(served(*plugins.command(steps), env=THREE)) == [2, 2, 3, 3, 3, 2]


@pytest.mark.parametrize("mode", ["local", "lazy"])
def test_unknown_symbol_sends_regions_to_libgomp(plugins, mode):
    steps = f"local:system run:system {mode}:future run:future run:system:future run:system"
    output, stats = compare(*plugins.command(steps), env=THREE)
    assert "future.so: 3 members, sum 7" in output
    assert (stats["regions"], stats["passed_through"]) == (1, 3)
    assert_passed_through(stats, "unsupported-symbol")


def test_unknown_symbol_in_a_library_without_start_up_code(plugins):
    _, stats = compare(*plugins.command("local:system run:system local:future+bare run:future+bare"), env=THREE)
    assert (stats["regions"], stats["passed_through"]) == (1, 1)


def test_library_that_cancels_is_loaded_inside_a_region(plugins):
    command = plugins.command("local:system inside_call:system:cancels run:system")
    assert "3 members, sum 1\n" in served_like_stock(*command, env=THREE | {"OMP_CANCELLATION": "true"})


def test_threads_keep_their_state_when_the_runtime_takes_over(plugins):
    steps = (
        "local:system call:system:keep_state local:future call:system:keep_state limit:system:5 call:system:keep_state"
    )
    output, stats = compare(*plugins.command(steps), env=THREE)
    assert [line.split()[-1] for line in output.splitlines()] == ["6", "12", "27"]
    assert (stats["regions"], stats["passed_through"]) == (1, 2)


def test_workers_that_two_runtimes_have_used_stay_ours(plugins):
    keep = "call:system:keep_state call:a:keep_state"
    _, stats = compare(*plugins.command(f"local:system local:a {keep} local:future run:future {keep}"), env=THREE)
    assert (stats["regions"], stats["passed_through"]) == (4, 1)


@pytest.mark.parametrize("mode", ["local", "lazy"])
def test_a_jump_to_one_copy_is_not_taken_for_anothers(plugins, mode):
    command = plugins.command(f"{mode}:a run:a {mode}:b jumps:a:b jumps:b:a")
    assert served_like_stock(*command, env=THREE).endswith("6 members, sum 2\n" * 2)


@pytest.mark.parametrize("mode", ["local", "lazy"])
@pytest.mark.parametrize("other", ["b", "llvm"])
def test_a_jump_to_a_query_is_answered_for_its_own_copy(plugins, mode, other):
    asks = f"asks:a:a:{other} asks:a:{other}:a asks:{other}:a:{other} asks:{other}:{other}:a"
    output = served_like_stock(*plugins.command(f"{mode}:a {mode}:{other} {asks}"), env=THREE)
    assert [int(line.split()[-1]) for line in output.splitlines()] == [312, 1203, 1203, 312]


@pytest.mark.parametrize("other", ["b", "llvm"])
def test_a_jump_to_a_query_reaches_past_another_copys_team(plugins, other):
    steps = f"local:a local:{other} limit:{other}:2 asks_inside:a:{other} asks_inside:{other}:a"
    assert served_like_stock(*plugins.command(steps), env=THREE) == "3 members, sum 302\n2 members, sum 203\n"


@pytest.mark.parametrize("mode", ["local", "lazy"])
@pytest.mark.parametrize("loads", ["system future a", "future system a", "a future system"])
def test_a_jump_to_a_copy_that_was_given_up_is_not_taken_for_anothers(plugins, mode, loads):
    steps = " ".join(f"{mode}:{name}" for name in loads.split())
    output, _ = compare(*plugins.command(f"{steps} asks:a:a:system asks:system:a:system"), env=THREE)
    assert [int(line.split()[-1]) for line in output.splitlines()] == [312, 1203]


@pytest.mark.parametrize("other", ["b", "llvm"])
def test_a_jump_to_a_lock_function_is_not_taken_for_another_copys(plugins, other):
    steps = f"local:a local:locking local:{other} locks:a:locking locks:{other}:locking"
    assert served_like_stock(*plugins.command(steps), env=THREE) == "3 members, sum 422\n" * 2


@pytest.mark.parametrize("step", ["local:stubs", "lazy:stubs", "local:stubs+init"])
def test_a_librarys_own_stubs_stay_its_own(plugins, step):
    command = plugins.command(f"local:a {step} run:a:{step.partition(':')[2]}")
    assert served_like_stock(*command, env=THREE).endswith("sum 14850\n")


def test_weak_probe_for_another_runtime_finds_none(plugins):
    assert served_like_stock(*plugins.command("local:pointer call:pointer:probe_for_llvm")).endswith("sum 0\n")


def test_reloaded_dependency_keeps_the_copy_of_its_root(plugins, tmp_path):
    needs = ("-Wl,--no-as-needed", plugins.path("a").parent / "libgomp-a.so", plugins.path("silent"), "-ldl")
    code = build(PROGRAMS / "loading/plugin.c", tmp_path / "root.o", "-c", "-fPIC")
    root = build(code, tmp_path / "root.so", "-shared", *needs, compiler="gcc", openmp=False)
    steps = [f"local:{root}", f"run:{root}:{plugins.path('silent')}", f"close:{root}"] * 6
    served_like_stock(*plugins.command("local:a local:b"), *steps, env=THREE)


def test_library_whose_program_headers_were_moved(plugins, tmp_path):
    data = bytearray(plugins.path("system").read_bytes())
    data += bytes(1 << 20 | -len(data) % 8)
    (count,) = struct.unpack_from("H", data, 56)
    headers = data[64 : 64 + 56 * count]
    struct.pack_into("Q", data, 32, len(data))
    (moved := tmp_path / "moved.so").write_bytes(data + headers)
    served_like_stock(*plugins.command("probe"), f"local:{moved}", f"run:{moved}", env=THREE)


@pytest.mark.parametrize(
    ("before", "regions"),
    [("", 1), ("library.run_team(library.keep_state, byref(total))", 0), ("close(library)", 1)],
)
def test_enable_beside_what_a_library_has_kept(plugins, before, regions):
    script = f"""
import _ctypes, sys, unspin
from ctypes import CDLL, byref, c_int
library, total = CDLL(sys.argv[1]), c_int()
close = lambda library: (unspin.enable(keep_threads=True), _ctypes.dlclose(library._handle))
{before}
state, total = unspin.enable(keep_threads=True), c_int()
library = CDLL(sys.argv[1])
library.run_team(library.use_kept_pointer, byref(total))
print(state.regions, total.value, "may have left state" in str(state))
"""
    output = run(PYTHON, "-c", script, plugins.path("pointer"), env=THREE).stdout
    assert output == f"{regions} 7 {not regions}\n"


def test_unknown_symbol_leaves_other_copies_on_our_pool(plugins):
    _, stats = compare(*plugins.command("local:future local:a run:future run:a"), env=THREE)
    assert (stats["regions"], stats["passed_through"]) == (1, 1)


@pytest.mark.parametrize("mode", ["local", "lazy", "deep", "lazy_and_deep"])
@pytest.mark.parametrize("helper", ["silent+init", "silent+bare"])
def test_helper_without_start_up_code_shares_the_team(plugins, helper, mode):
    served_like_stock(*plugins.command(f"local:a local:b {mode}:{helper} run:b:{helper}"), env=THREE)


@pytest.mark.parametrize("where", ["libgomp.so.1", "default", "next", "libgomp.so.1@OMP_1.0"])
def test_looked_up_function_sees_the_team_of_its_copy(plugins, where):
    look = dict(zip(("LOOK_IN", "LOOK_FOR_VERSION"), where.split("@"), strict=False))
    command = plugins.command("local:system local:a local:looks_up run:system:looks_up run:a:looks_up")
    output = served_like_stock(*command, env=THREE | look)
    assert [line.split()[-1] for line in output.splitlines()] == ["7", "3"]


def test_looked_up_function_seems_to_lie_in_the_runtime(plugins):
    assert served_like_stock(*plugins.command("global:a whose:omp_get_num_threads run:a")).startswith("libgomp-a.so")


def test_library_that_needs_a_runtime_and_was_linked_to_none(plugins):
    # Stock refuses to load it, and a program that then loads libgomp first would work.
    assert members(served(*plugins.command("local:silent_unversioned run:silent_unversioned"), env=THREE)) == [3]


@pytest.mark.parametrize("mode", ["local", "lazy"])
def test_imports_without_versions_share_the_team(plugins, mode):
    steps = f"global:a limit:a:4 {mode}:unversioned run:unversioned run:a:unversioned run:unversioned:a probe"
    served_like_stock(*plugins.command(steps), env=THREE)
    assert served(*plugins.command(f"{steps} fork run:unversioned"), env=THREE).count("4 members") == 4


def test_deeply_bound_library_that_brings_its_runtime(plugins):
    assert members(served_like_stock(*plugins.command("deep:a limit:a:4 run:a local:b run:b"), env=THREE)) == [4, 3]


@pytest.mark.parametrize("mode", ["deep", "lazy_and_deep"])
def test_deeply_bound_library_shares_a_team_on_the_same_copy(plugins, mode):
    served_like_stock(*plugins.command(f"local:b {mode}:silent run:b:silent run:silent:b"), env=THREE)


@pytest.mark.parametrize("order", list(itertools.permutations(["a", "b", "llvm"])), ids="-".join)
def test_two_copies_beside_llvms_runtime(plugins, order):
    steps = " ".join(f"local:{name} run:{name}" for name in order) + " limit:llvm:4 limit:a:2 run:llvm run:a run:b"
    output, stats = compare(*plugins.command(steps), env=THREE | at_random())
    assert members(output) == [3, 3, 3, 4, 2, 3]
    assert stats["regions"] == 6


@pytest.mark.parametrize("steps", ["global:llvm local:a", "global:llvm lazy:silent"])
def test_gcc_code_bound_to_llvms_runtime_follows_that_runtime(plugins, steps):
    name = steps.rpartition(":")[2]
    output, stats = compare(*plugins.command(f"{steps} limit:llvm:4 run:{name} run:llvm"), env=THREE)
    assert members(output) == [4, 4]
    assert (stats["passed_through"], stats["threads_created"]) == (0, 3)


@pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is not installed")
@pytest.mark.parametrize("other_runtime", ["b", "llvm"])
def test_locks_cost_the_same_however_many_libraries_are_loaded(plugins, tmp_path, other_runtime):
    def instructions(*bystanders):
        counter = ("valgrind", "--tool=callgrind", "--toggle-collect=share_work", f"--callgrind-out-file={tmp_path}/n")
        *loads, work = plugins.command(f"local:a local:locking local:{other_runtime} run:a:locking")
        assert "sum 2000" in served(*counter, *loads, *bystanders, work, env={"OMP_NUM_THREADS": 1})
        return int(re.search(r"^summary: (\d+)", (tmp_path / "n").read_text(), re.MULTILINE)[1])

    copies = [f"local:{shutil.copy(plugins.path('a'), tmp_path / f'{number}.so')}" for number in range(20)]
    # Less than one more instruction in each of the 1,000 rounds.
    assert 0 < instructions(*copies) < instructions() + 1000


def test_probes_for_openmp_do_not_find_us(plugins):
    output, stats = compare(*plugins.command("probe local:a run:a probe global:b probe"), env=THREE)
    assert [line for line in output.splitlines() if "dlsym" in line] == ["dlsym 0, weak 0"] * 2 + ["dlsym 1, weak 0"]
    assert_served(stats)


def test_a_process_gets_no_thread_until_its_first_region(plugins):
    result, stats = on_ours(*plugins.command("census fork census local:a run:a census"), env=THREE)
    alone, in_the_child, _, after_a_region = result.stdout.splitlines()
    assert alone == in_the_child == "1 threads, with unspin"
    assert int(after_a_region.split()[0]) >= 3
    assert (stats["regions"], stats["threads_created"]) == (1, 2)


def test_loaded_late_we_leave_all_static_tls_to_libgomp(tmp_path):
    libgomp = run("gcc", "-print-file-name=libgomp.so.1").stdout.strip()
    copies = [shutil.copy(libgomp, tmp_path / f"{number}.so") for number in range(40)]
    script = "import ctypes, sys\nfor path in sys.argv[1:]: ctypes.CDLL(path); print(path)"
    stock, ours = (run(PYTHON, "-c", script, *first, *copies, check=False) for first in ([], [library_path()]))
    assert "static TLS" in stock.stderr
    assert ours.stdout.splitlines()[1:] == stock.stdout.splitlines()
