"""Code that is linked to LLVM's runtime gives on our pool what it gives there."""

import re
from pathlib import Path

import pytest

from tests.kmp.harness import FROM_GCC, PORTABLE, as_in_conda, clang_programs, needs_x86
from tests.runtime.harness import (
    ONE_CPU,
    Programs,
    assert_passed_through,
    assert_same_lines,
    compare,
    folded,
    folded_like_stock,
    on_ours,
    on_stock,
    served,
    served_like_stock,
)
from tests.runtime.random_programs import program
from tests.support.commands import PYTHON, run
from tests.support.compiling import build

pytestmark = needs_x86
OWN = Path(__file__).parent / "programs"
THREE = {"OMP_NUM_THREADS": 3}


@pytest.fixture(scope="module")
def gcc_programs(tmp_path_factory):
    return Programs(tmp_path_factory.mktemp("gcc"))


@pytest.fixture(scope="module")
def in_conda(tmp_path_factory):
    return as_in_conda(tmp_path_factory.mktemp("lib"))


@pytest.mark.heavy
@pytest.mark.parametrize("name", PORTABLE)
def test_program_from_clang(programs, name):
    for prefix, threads in (((), 1), (ONE_CPU, 3)):
        served_like_stock(*prefix, programs[name], env={"OMP_NUM_THREADS": threads})
    folded_like_stock(programs[name], env={"OMP_NUM_THREADS": 11})


@pytest.mark.heavy
@pytest.mark.parametrize("name", FROM_GCC)
def test_program_from_gcc(gcc_programs, in_conda, name):
    folded_like_stock(gcc_programs[name], env=in_conda | THREE)


@pytest.mark.parametrize("name", ["ordered", pytest.param("scan", marks=pytest.mark.heavy)])
def test_program_from_gcc_that_llvms_runtime_gets_wrong(gcc_programs, in_conda, name):
    """It skips an unsigned loop that counts down, and stops at a scan."""
    command = gcc_programs[f"served/{name}.c"]
    assert_same_lines(served(command, env=in_conda | THREE), on_stock(command, env=THREE).stdout)


@pytest.mark.heavy
def test_tasks_from_gcc_that_llvms_runtime_gets_wrong(gcc_programs, in_conda):
    """What the program prints outside its regions is that runtime's own."""
    command = gcc_programs["served/tasks.c"]
    outputs = served(command, env=in_conda | THREE), on_stock(command, env=THREE).stdout
    assert_same_lines(*(output[output.index("inside") :] for output in outputs))


@pytest.mark.heavy
def test_doacross_loops_from_gcc_that_llvms_runtime_gets_wrong(gcc_programs, in_conda):
    command = gcc_programs["served/doacross.c"], "inside"
    outputs = served(*command, env=in_conda | THREE), on_stock(*command, env=THREE).stdout
    # Without the owners, since that runtime ignores a static loop's chunk size.
    assert_same_lines(*(re.sub(r"(?m)^.* (\d+ \d+)$", r"\1", output) for output in outputs))


@pytest.mark.heavy
def test_combined_forms_have_llvms_chunks(gcc_programs, in_conda):
    command, env = gcc_programs["served/combined_forms.c"], in_conda | THREE
    outputs = served(command, env=env), on_stock(command, env=env).stdout
    # Under `auto` a chunk goes to whoever asks first.
    assert_same_lines(*(re.sub(r"runtime:.*", lambda loop: re.sub(r"@\d+", "", loop[0]), text) for text in outputs))


@pytest.mark.parametrize("threads", [1, 3, 7])
def test_chunks_are_llvms(gcc_programs, in_conda, threads):
    def comparable(output):
        # Without the unsigned loops that count down, and without who got each chunk under `auto`.
        output = re.sub(r"(:-\d+\n.*\n).*", r"\1", output)
        return re.sub(r"=0x4,.*\n.*\n.*", lambda loop: re.sub(r"@\d+", "", loop[0]), output)

    command, env = gcc_programs["served/loop_chunks.c"], in_conda | {"OMP_NUM_THREADS": threads}
    outputs = served(command, env=env), on_stock(command, env=env).stdout
    assert_same_lines(*map(comparable, outputs))


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.heavy) for seed in range(1, 16))])
def test_random_program(tmp_path, seed):
    source = tmp_path / "random.c"
    # clang 14 crashes on constructs that are nested in an untied task.
    code = program(seed).replace("untied", "")
    # LLVM 14 can crash when one thread ends another's wait for dependences. Deferring such tasks changes no output.
    code = re.sub(r"(depend\(.*) if \(zero\)", r'\1 if (getenv("ON_STOCK"))', code)
    source.write_text(f"#include <stdlib.h>\n{code}")
    check = served_like_stock if seed % 2 else folded_like_stock
    check(build(source, tmp_path / "random", "-O0", compiler="clang"), env=THREE)


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(2000, 2008))
def test_random_program_from_gcc(in_conda, tmp_path, seed):
    """Against libgomp, since LLVM's runtime skips some of these loops. The two cut a taskloop differently."""
    source = tmp_path / "random.c"
    source.write_text(program(seed).replace("seen++", "seen"))
    binary = build(source, tmp_path / "random", "-O0")
    assert_same_lines(folded(binary, env=in_conda | THREE), on_stock(binary, env=THREE).stdout)


def test_threadprivate_data_that_the_runtime_keeps(tmp_path):
    folded_like_stock(clang_programs(tmp_path, "-fnoopenmp-use-tls")["served/objects.cpp"], env=THREE)


def test_children_forked_beside_regions_get_teams(programs):
    assert served(programs[OWN / "forks.c"]) == "done\n"


@pytest.mark.parametrize("is_first", [True, False])
def test_enable_stands_in_for_a_runtime_that_loads_later(tmp_path, is_first):
    library = build(OWN / "one_region.c", tmp_path / "library.so", "-shared", "-fPIC", compiler="clang")
    steps = ["state = unspin.enable(keep_threads=True)", f"library = ctypes.CDLL({str(library)!r})"]
    code = "; ".join(["import ctypes, unspin", *steps[:: 1 if is_first else -1], "library.main(1, None)"])
    output = run(PYTHON, "-c", f"{code}; print('regions', state.regions, state)").stdout
    assert "3 1 2 3 4 5" in output
    assert f"regions {int(is_first)}" in output
    assert ("code that uses it keeps it" in output) != is_first


@pytest.mark.parametrize("arguments", [(), ("serialised",)])
def test_regions_pass_through_to_a_tool(tmp_path, arguments):
    _, stats = compare(clang_programs(tmp_path, "-DWITH_TOOL")[OWN / "one_region.c"], *arguments)
    assert stats["regions"] == 0
    assert_passed_through(stats, "unsupported-setting")
    assert "OMPT" in " ".join(stats["pass_through_causes"])


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_only_the_regions_of_a_league_pass_through(tmp_path, compiler):
    binary = build(OWN / "one_region.c", tmp_path / "league", "-DWITH_TEAMS", compiler=compiler)
    _, stats = compare(binary, env=as_in_conda(tmp_path) | {"KMP_TEAMS_THREAD_LIMIT": 4, "KMP_WARNINGS": 0})
    assert (stats["regions"], stats["pass_through_reasons"]) == (1, {"inside-passed-region": 2})


def test_cancellation_from_gcc(gcc_programs, in_conda):
    output = folded(gcc_programs["configured/cancellation.c"], env=in_conda | {"OMP_CANCELLATION": "true"})
    assert output == "0 escaped\n0 cancelled tasks ran, and 1 later\n"


def test_deferred_target_runs_on_a_thread_of_the_runtimes(programs):
    assert served(programs[OWN / "deferred_target.c"]) == "4 ran apart\n"


def test_a_member_sleeps_while_its_deferred_target_runs(programs):
    assert served(programs[OWN / "deferred_target.c"], "sleeps") == "20 found it asleep\n"


def test_pausing(tmp_path):
    assert served(clang_programs(tmp_path, "-DWITH_PAUSES")[OWN / "one_region.c"]) == "3 1 2 3 4 5\n"


@pytest.mark.parametrize(("arguments", "size"), [((), 3), (("serialised",), 1)])
@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_a_tool_sees_where_each_region_came_from(tmp_path, compiler, arguments, size):
    binary = build(OWN / "one_region.c", tmp_path / "traced", "-DWITH_TOOL", "-rdynamic", compiler=compiler)
    result, stats = on_ours(binary, *arguments, env=as_in_conda(tmp_path))
    assert result.stdout.splitlines() == [f"a region of {size} from the program", f"{size} 1 2 3 4 5"]
    assert stats["passed_through"] == 1


def test_taskyield_runs_a_task(programs):
    assert served_like_stock(programs[OWN / "yields.c"]) == "done\n"


def test_a_member_may_exit_while_the_others_call_the_runtime(tmp_path):
    lingering = build(OWN / "exits.c", tmp_path / "liblinger.so", "-shared", "-fPIC", "-DLIBRARY", openmp=False)
    # After the runtime, so that its destructor runs later.
    exits = build(
        OWN / "exits.c", tmp_path / "exits", "-l:libomp.so.5", "-Wl,--no-as-needed", lingering, compiler="clang"
    )
    for _ in range(4):
        result, stats = on_ours(exits, check=False)
        assert (result.returncode, stats["regions"]) == (3, 1)


def test_a_worker_does_not_carry_one_runtimes_count_into_anothers_region(tmp_path):
    llvm, gnu = (
        build(OWN / "sizes.c", tmp_path / f"{compiler}.so", "-shared", "-fPIC", compiler=compiler)
        for compiler in ("clang", "gcc")
    )
    script = (
        "import ctypes, sys; llvm, gnu = map(ctypes.CDLL, sys.argv[1:])\n"
        "assert llvm.team_size_after_setting(2) == 2; gnu.print_from_worker(llvm.team_size)"
    )
    assert served_like_stock(PYTHON, "-c", script, llvm, gnu, env=THREE) == "3\n"
