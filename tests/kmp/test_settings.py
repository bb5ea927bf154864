"""The settings of LLVM's runtime mean what they mean there, and the launcher knows which of them we follow."""

from pathlib import Path

import pytest

from tests.kmp.harness import as_in_conda, clang_programs, needs_x86
from tests.runtime.harness import (
    CPUS,
    ONE_CPU,
    assert_passed_through,
    compare,
    folded,
    needs_two_cpus,
    on_stock,
    served,
    served_like_stock,
)
from tests.runtime.test_environment import FIVE_PLACES
from tests.support.commands import run, unspin
from tests.support.compiling import build
from unspin.launch.caveat import why_llvm_keeps_its_regions

pytestmark = [needs_x86, pytest.mark.heavy]
OWN = Path(__file__).parent / "programs"
FIRST, LAST = CPUS[0], CPUS[-1]
# For each expected state. A worker may be slow to fall asleep, but that is awaited for less than a block time of 100 s.
LOOKS = {"S": 3000, "R": 50}


def variables(text):
    """Stock runs get a wait policy, which the runtime warns of beside KMP_LIBRARY, so both runs need it."""
    return dict((setting.split("=", 1) for setting in text.split()), OMP_WAIT_POLICY="passive")


@pytest.mark.parametrize(
    "settings",
    [
        "KMP_BLOCKTIME=0",
        "KMP_LIBRARY=turnaround",
        "KMP_STACKSIZE=32m",
        "KMP_AFFINITY=disabled",
        "KMP_AFFINITY=none,noreset,reset KMP_WARNINGS=0",  # its first mention decides
        "KMP_DETERMINISTIC_REDUCTION=No",
        "KMP_AFFINITY=none KMP_HOT_TEAMS_MODE=1",
        "OMP_PROC_BIND=false OMP_DISPLAY_AFFINITY=false",
        "OMP_CANCELLATION=true",
        "OMP_NUM_THREADS=2,2",
    ],
)
def test_setting_that_we_follow(programs, settings):
    assert served_like_stock(programs[OWN / "one_region.c"], env=variables(settings)) == "3 1 2 3 4 5\n"
    assert why_llvm_keeps_its_regions(variables(settings)) is None


@pytest.mark.parametrize(
    "setting",
    [
        "KMP_AFFINITY=balanced",
        "KMP_FORCE_REDUCTION=critical",
        "KMP_LIBRARY=serial",
        "KMP_LIBRARY=s",
        "KMP_AFFINITY=none,reset",
        "KMP_DETERMINISTIC_REDUCTION=t",
        "OMP_NUM_THREADS=2,,2",
        "OMP_DISPLAY_AFFINITY=maybe",
    ],
)
def test_setting_that_only_the_runtime_follows(programs, setting):
    env = variables(setting)
    assert_passed_through(compare(programs[OWN / "one_region.c"], env=env)[1], "unsupported-setting")
    assert why_llvm_keeps_its_regions(env) == f"{setting} is set"


def test_a_subset_of_the_machine_binds_no_thread_and_so_leaves_teams_to_fold(programs):
    folded(programs[OWN / "sums.c"], env={"KMP_HW_SUBSET": "1s", "OMP_NUM_THREADS": 4})


def test_cancellation(programs):
    served_like_stock(programs["served/cancellation_off.c"], env={"OMP_CANCELLATION": "false"})
    output = served(programs["configured/cancellation.c"], env={"OMP_CANCELLATION": "true"})
    assert output == "0 escaped\n0 cancelled tasks ran, and 1 later\n"


@pytest.mark.parametrize(
    "settings",
    [
        "KMP_AFFINITY=granularity=fine,compact,1,0 KMP_BLOCKTIME=1",
        "KMP_AFFINITY=scatter,0,1",
        f"KMP_AFFINITY=granularity=fine,proclist=[{LAST},{FIRST},{FIRST}],explicit",
        f"GOMP_CPU_AFFINITY={LAST},{LAST},{FIRST} OMP_PROC_BIND=close",
        "KMP_HW_SUBSET=1s,1c,1t",
        "KMP_HW_SUBSET=1c KMP_AFFINITY=compact",
    ],
)
def test_members_run_where_the_runtime_puts_its_threads(programs, settings):
    served_like_stock(programs[OWN / "places.c"], env=variables(settings))


@pytest.mark.parametrize("binding", ["true", "close", "master", "spread,close", "close,spread"])
@pytest.mark.parametrize("places", [FIVE_PLACES, f"{FIVE_PLACES},{FIVE_PLACES},{{{LAST}}}", "cores"])
def test_members_are_placed_by_the_runtimes_rules(programs, places, binding):
    served_like_stock(programs[OWN / "places.c"], "all", env={"OMP_PLACES": places, "OMP_PROC_BIND": binding})


@pytest.mark.parametrize("setting", ["KMP_AFFINITY=compact", "OMP_PROC_BIND=spread"])
def test_bound_teams_survive_fork(programs, setting):
    assert served(programs[OWN / "forks.c"], env=variables(setting)) == "done\n"


@pytest.mark.parametrize(
    "settings",
    [
        "OMP_NUM_THREADS=2,3",
        "OMP_NUM_THREADS=4,1,2,6",
        "OMP_NUM_THREADS=2,3,4 OMP_MAX_ACTIVE_LEVELS=2",
        "OMP_NUM_THREADS=4 OMP_THREAD_LIMIT=1",
        "OMP_NUM_THREADS=4 OMP_THREAD_LIMIT=3",
        "OMP_NUM_THREADS=3,3,3 OMP_THREAD_LIMIT=6",
    ],
)
def test_team_sizes(programs, settings):
    served_like_stock(programs["configured/team_sizes.c"], env=variables(f"{settings} KMP_WARNINGS=0"))


def test_dynamic_teams_shrink_to_the_cpus(programs):
    # With more CPUs the size follows what else is running, which two runs need not share.
    command, env = (*ONE_CPU, programs["configured/team_sizes.c"]), {"OMP_DYNAMIC": "true", "OMP_NUM_THREADS": 4}
    assert served(*command, env=env) == on_stock(*command, env=env).stdout


@pytest.mark.parametrize("threads", [2, 3, 4])
def test_deterministic_reductions_use_the_tree(programs, threads):
    served_like_stock(programs[OWN / "sums.c"], env={"KMP_DETERMINISTIC_REDUCTION": "true", "OMP_NUM_THREADS": threads})


@pytest.fixture(scope="module")
def setters(tmp_path_factory):
    folder = tmp_path_factory.mktemp("setters")
    library = build(OWN / "blocktime.c", folder / "libsetter.so", "-shared", "-fPIC", compiler="clang")
    user = folder / "user"
    run("clang", library, "-o", user)  # whose main is the library's
    return {"program": clang_programs(folder)[OWN / "blocktime.c"], "library": user}


@needs_two_cpus
@pytest.mark.parametrize("way", ["call", "setenv", "putenv", "inherit"])
@pytest.mark.parametrize(
    ("setter", "milliseconds", "state"), [("program", 0, "S"), ("program", 100_000, "R"), ("library", 100_000, "S")]
)
def test_idle_workers_spin_for_the_programs_block_time_and_not_a_librarys(setters, way, setter, milliseconds, state):
    assert served(setters[setter], way, milliseconds, LOOKS[state]) == f"{state}\n"


@needs_two_cpus
@pytest.mark.parametrize("way", ["call", "setenv"])
def test_a_library_leaves_the_users_block_time_in_force(setters, way):
    assert served(setters["library"], way, 1, LOOKS["R"], env={"KMP_BLOCKTIME": 100_000}) == "R\n"


def test_the_launcher_says_what_keeps_its_runtime(tmp_path):
    prefix, kept = tmp_path / "environment", {"KMP_AFFINITY": "balanced"}
    for folder in ("bin", "lib"):
        (prefix / folder).mkdir(parents=True)
    as_in_conda(prefix / "lib")
    (prefix / "bin/python3").symlink_to("/bin/true")
    for name, interpreter in (("shell", "/bin/sh"), ("script", prefix / "bin/python3")):
        (tmp_path / name).write_text(f"#!{interpreter}\n")
        (tmp_path / name).chmod(0o755)
    on_path = {"PATH": f"{prefix}/bin:/usr/bin:/bin"}

    def line(command, env):
        return unspin("run", command, env=env).stderr

    assert "really LLVM's, and KMP_AFFINITY=balanced is set" in line(tmp_path / "shell", kept | on_path)
    assert "really LLVM's" in line(tmp_path / "script", kept)
    assert "keeps that runtime: KMP_AFFINITY=balanced is set" in line(tmp_path / "shell", kept)
    assert "LLVM" not in line(tmp_path / "shell", {"KMP_AFFINITY": "compact"} | on_path)
