"""Code that is linked to LLVM's runtime gives on our pool what it gives there."""

import re
from pathlib import Path

import pytest

from tests.kmp.harness import PORTABLE, clang_programs, needs_x86
from tests.runtime.harness import (
    ONE_CPU,
    Programs,
    assert_passed_through,
    assert_same_lines,
    compare,
    on_ours,
    on_stock,
    served,
    served_like_stock,
)
from tests.runtime.plugins import Plugins
from tests.runtime.random_programs import program
from tests.support.commands import PYTHON, run
from tests.support.compiling import build
from unspin.plan.llvm_runtime import why_llvm_keeps_its_regions

pytestmark = needs_x86
OWN = Path(__file__).parent / "programs"
THREE = {"OMP_NUM_THREADS": 3}


def with_policy(setting):
    """Stock runs get a wait policy, which the runtime warns of beside KMP_LIBRARY, so both runs need it."""
    return dict([setting.split("=")], OMP_WAIT_POLICY="passive")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return clang_programs(tmp_path_factory.mktemp("clang"))


@pytest.fixture(scope="module")
def team(programs):
    return programs[OWN / "one_region.c"]


@pytest.fixture(scope="module")
def gcc_programs(tmp_path_factory):
    return Programs(tmp_path_factory.mktemp("gcc"))


@pytest.fixture(scope="module")
def as_in_conda(team, tmp_path_factory):
    """Settings under which libgomp.so.1 is LLVM's runtime."""
    folder = tmp_path_factory.mktemp("lib")
    (folder / "libgomp.so.1").symlink_to(re.search(r"=> (\S*libomp\S*)", run("ldd", team).stdout)[1])
    return {"LD_LIBRARY_PATH": folder}


@pytest.mark.heavy
@pytest.mark.parametrize("name", PORTABLE)
def test_program_from_clang(programs, name):
    for prefix, threads in (((), 1), (ONE_CPU, 3), ((), 11)):
        served_like_stock(*prefix, programs[name], env={"OMP_NUM_THREADS": threads})


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["barriers", "callers", "exclusion", "sections", "thread_state"])
def test_program_from_gcc(gcc_programs, as_in_conda, name):
    served_like_stock(gcc_programs[f"served/{name}.c"], env=as_in_conda | THREE)


def test_program_from_gcc_that_llvms_runtime_gets_wrong(gcc_programs, as_in_conda):
    """It skips an unsigned loop that counts down."""
    command = gcc_programs["served/ordered.c"]
    assert_same_lines(served(command, env=as_in_conda | THREE), on_stock(command, env=THREE).stdout)


@pytest.mark.parametrize("threads", [1, 3, 7])
def test_chunks_are_llvms(gcc_programs, as_in_conda, threads):
    def comparable(output):
        # Without the unsigned loops that count down, and without who got each chunk under `auto`.
        output = re.sub(r"(:-\d+\n.*\n).*", r"\1", output)
        return re.sub(r"=0x4,.*\n.*\n.*", lambda loop: re.sub(r"@\d+", "", loop[0]), output)

    command, env = gcc_programs["served/loop_chunks.c"], as_in_conda | {"OMP_NUM_THREADS": threads}
    outputs = served(command, env=env), on_stock(command, env=env).stdout
    assert_same_lines(*map(comparable, outputs))


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.heavy) for seed in range(1, 16))])
def test_random_program(tmp_path, seed):
    source = tmp_path / "random.c"
    # clang 14 crashes on constructs that are nested in an untied task.
    source.write_text(program(seed).replace("untied", ""))
    served_like_stock(build(source, tmp_path / "random", "-O0", compiler="clang"), env=THREE)


@pytest.mark.parametrize(("what", "outcome"), [("nothing", "moved"), ("unidentified", "kept")])
def test_tiny_regions_of_pytorch_wake_nobody(gcc_programs, as_in_conda, what, outcome):
    assert served(gcc_programs["configured/tiny_regions.cpp"], what, env=as_in_conda).strip() == outcome


def test_threadprivate_data_that_the_runtime_keeps(tmp_path):
    served_like_stock(clang_programs(tmp_path, "-fnoopenmp-use-tls")["served/objects.cpp"], env=THREE)


def test_children_forked_beside_regions_get_teams(programs):
    assert served(programs[OWN / "forks.c"]) == "done\n"


def test_gnu_and_llvm_code_share_their_workers(tmp_path):
    steps = "local:a local:llvm limit:a:3 limit:llvm:4 run:a run:llvm run:a"
    _, stats = compare(*Plugins(tmp_path).command(steps), env=THREE)
    assert (stats["passed_through"], stats["threads_created"]) == (0, 3)


@pytest.mark.parametrize(
    "setting", ["KMP_BLOCKTIME=0", "KMP_LIBRARY=turnaround", "KMP_STACKSIZE=32m", "OMP_PROC_BIND=false"]
)
def test_setting_that_we_follow(team, setting):
    env = with_policy(setting)
    assert served_like_stock(team, env=env) == "3 1 2 3 4 5\n"
    assert why_llvm_keeps_its_regions(env, "x86_64") is None


@pytest.mark.parametrize(
    "setting",
    [
        "KMP_AFFINITY=compact",
        "KMP_DETERMINISTIC_REDUCTION=true",
        "KMP_LIBRARY=serial",
        "OMP_PROC_BIND=true",
        "OMP_THREAD_LIMIT=3",
        "OMP_NUM_THREADS=2,2",
        "OMP_CANCELLATION=true",
    ],
)
def test_setting_that_only_the_runtime_follows(team, setting):
    env = with_policy(setting)
    assert_passed_through(compare(team, env=env)[1], "unsupported-setting")
    assert why_llvm_keeps_its_regions(env, "x86_64") == f"{setting} is set"


def test_a_dynamic_team_is_sized_by_the_runtime(team):
    result, stats = on_ours(team, env={"OMP_DYNAMIC": "true"})
    assert result.stdout == "1 1 2 3 4 5\n"
    assert_passed_through(stats, "unsupported-setting")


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
@pytest.mark.parametrize(
    ("feature", "reason", "cause"),
    [("TOOL", "unsupported-setting", "OMPT"), ("TEAMS", "unsupported-symbol", "__kmpc_fork_teams")],
)
def test_what_we_do_not_serve_passes_through(tmp_path, feature, reason, cause, arguments):
    _, stats = compare(clang_programs(tmp_path, f"-DWITH_{feature}")[OWN / "one_region.c"], *arguments)
    assert stats["regions"] == 0
    assert_passed_through(stats, reason)
    assert cause in " ".join(stats["pass_through_causes"])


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
