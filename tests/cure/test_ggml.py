"""ggml's own pool waits in our code, and is folded onto the CPUs that it has, with the same results."""

import shutil

import pytest

from tests.cure.support import CPUS, GRAPHS, PROGRAMS, graphs_result, on_cpus
from tests.kmp.harness import needs_x86
from tests.openblas.builds import cured
from tests.support.cgroups import cpu_quota
from tests.support.commands import PYTHON, UNSPIN, run, run_with_stats
from tests.support.compiling import build
from unspin.native import library_path

needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


def parsed(output):
    return tuple(map(int, output.split()))


def outcome(*command, prefix=(), flags=()):
    return parsed(run(*prefix, UNSPIN, "run", *flags, *command).stdout)


def test_the_reference_is_stocks(graphs):
    assert parsed(run(graphs(), "kept", 2).stdout) == (graphs_result(2), 2)


@needs_two_cpus
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_an_idle_worker_sleeps_long_before_its_count_ends(graphs, compiler):
    assert parsed(cured(*on_cpus(2), graphs(compiler=compiler), "idle", 2))[0] == graphs_result(2)


@pytest.mark.parametrize("cpus", [1, pytest.param(2, marks=needs_two_cpus)])
@pytest.mark.parametrize("scenario", ["disposable", "kept", "moving"])
def test_a_large_pool_runs_on_no_more_threads_than_the_mask_has(graphs, scenario, cpus):
    program = graphs("-DSTILL_CLOCK") if scenario == "disposable" else graphs()
    assert outcome(program, scenario, 16, prefix=on_cpus(cpus)) == (graphs_result(16), cpus)


@needs_x86
def test_a_count_that_inc_keeps_is_proved(graphs):
    """As in Ollama's builds. The instruction hands on a flag that the lap's tests of memory have set."""
    assert outcome(graphs("-DCOUNTS_BY_INC"), "kept", 3, prefix=on_cpus(1)) == (graphs_result(3), 1)


def test_under_a_quota(graphs):
    with cpu_quota(1) as prefix:
        assert outcome(graphs(compiler="clang"), "disposable", 16, prefix=prefix) == (graphs_result(16), 1)


def test_graphs_may_use_part_of_a_pool(graphs):
    counts = [1 + index * 15 // (GRAPHS - 1) for index in range(GRAPHS)]
    assert outcome(graphs(), "varying", 16, prefix=on_cpus(2))[0] == graphs_result(16, counts)


def test_several_callers_have_a_pool_each(graphs):
    result = outcome(graphs(), "callers", 7, prefix=on_cpus(2))[0]
    assert result == 4 * graphs_result(7) % 2**32


@pytest.mark.parametrize("cpus", [1, 2])
@pytest.mark.parametrize("scenario", ["custom", "pinned"])
def test_members_that_need_threads_of_their_own_get_them(graphs, scenario, cpus):
    assert outcome(graphs(), scenario, 6, prefix=on_cpus(cpus)) == (graphs_result(6), 6)


@needs_two_cpus
def test_a_pool_unfolds_when_it_is_given_more_cpus(graphs):
    assert outcome(graphs(), "widened", 4, prefix=on_cpus(1)) == (graphs_result(4), 4)


def test_folding_can_be_turned_off(graphs):
    assert outcome(graphs(), "kept", 4, prefix=on_cpus(1), flags=["--no-folding"]) == (graphs_result(4), 4)


def test_a_pool_with_a_wait_that_is_not_proved_only_gives_way_there(graphs):
    assert parsed(cured(*on_cpus(1), graphs("-DUNPROVABLE"), "kept", 3)) == (graphs_result(3), 3)


def test_a_pool_whose_barrier_ends_in_sleep_is_not_folded(graphs):
    output = cured(*on_cpus(1), graphs("-DSLEEPING_BARRIER"), "kept", 3)
    assert parsed(output) == (graphs_result(3), 3)


def test_nothing_is_folded_beside_a_collector_that_scans_stacks(graphs):
    assert outcome(graphs("-DCOLLECTOR"), "kept", 3, prefix=on_cpus(1)) == (graphs_result(3), 3)


def test_workers_keep_the_rounding_that_their_pool_was_made_with(graphs):
    assert outcome(graphs(), "rounding", 3, prefix=on_cpus(1)) == (graphs_result(3), 1)


def test_a_closed_library_is_not_examined_whatever_it_exports(graphs, tmp_path):
    script = """
import ctypes, sys
from unspin.launch.openblas import examine
for path in sys.argv[2:]:
    print(examine(ctypes.CDLL(sys.argv[1]), path).loops > 0)
"""
    library = graphs().with_name("libggml-cpu.so")
    closed = shutil.copy(library, tmp_path / "libnvpl_stand_in.so")
    assert run(PYTHON, "-c", script, library_path(), library, closed).stdout == "True\nFalse\n"


def test_enable_after_the_load(graphs):
    script = """
import ctypes, sys, unspin
library, graph = ctypes.CDLL(sys.argv[1]), (ctypes.c_uint * 50)(1, 2, 3)
unspin.enable()
for _ in range(6):
    library.ggml_graph_compute(graph, None, 8)
print(graph[0], len(set(graph[32:40])))
"""
    output = run(*on_cpus(1), PYTHON, "-c", script, graphs().with_name("libggml-cpu.so")).stdout
    assert parsed(output) == (graphs_result(8), 1)


def test_ollamas_server_hands_unspin_to_what_it_starts_without_libc(graphs, tmp_path):
    server = build(PROGRAMS / "raw_exec.c", tmp_path / "ollama", openmp=False)
    for command, is_reached in ("serve", True), ("list", False):
        stats = run_with_stats(server, command, graphs(), "kept", 1)[1]
        assert any(copy["cured"] and "ggml" in copy["library"] for copy in stats["openblas"]) == is_reached
