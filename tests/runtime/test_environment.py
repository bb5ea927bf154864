"""The OMP_* variables mean what they mean to libgomp."""

import pytest

from tests.runtime.harness import (
    CPUS,
    ONE_CPU,
    assert_same_lines,
    needs_two_cpus,
    on_stock,
    served,
    served_like_stock,
)
from tests.support.machines import preload_for

FIRST, SECOND = CPUS[0], CPUS[-1]
FIVE_PLACES = f"{{{FIRST}}},{{{SECOND}}},{{{FIRST},{SECOND}}},{{{SECOND}}},{{{FIRST}}}"


def variables(text):
    return dict(setting.split("=") for setting in text.split())


@pytest.mark.parametrize(
    "settings",
    [
        "",
        "OMP_NUM_THREADS=4",
        "OMP_NUM_THREADS=2,3",
        "OMP_NUM_THREADS=4,1,2,6",
        "OMP_NUM_THREADS=2,3,4 OMP_MAX_ACTIVE_LEVELS=2",
        "OMP_NUM_THREADS=3,2 OMP_NESTED=false",
        "OMP_NUM_THREADS=3 OMP_NESTED=true",
        "OMP_NUM_THREADS=3 OMP_MAX_ACTIVE_LEVELS=0",
        "OMP_NUM_THREADS=3,many",
        "OMP_NUM_THREADS=0",
        "OMP_NUM_THREADS=4 OMP_THREAD_LIMIT=1",
        "OMP_NUM_THREADS=4 OMP_THREAD_LIMIT=3",
        "OMP_NUM_THREADS=3,3,3 OMP_THREAD_LIMIT=6",
    ],
)
def test_team_sizes(programs, settings):
    served_like_stock(programs["configured/team_sizes.c"], env=variables(settings))


def test_dynamic_teams_shrink_to_the_cpus(programs):
    # With more CPUs the size follows the load average, which two runs need not share.
    environment = {"OMP_DYNAMIC": "true", "OMP_NUM_THREADS": 4}
    command = (*ONE_CPU, programs["configured/team_sizes.c"])
    assert served(*command, env=environment) == on_stock(*command, env=environment).stdout


@pytest.mark.parametrize(
    "schedule",
    [
        "static",
        "static,7",
        "dynamic",
        "DYNAMIC, 9",
        "guided,4",
        "auto",
        "monotonic:dynamic,3",
        "nonmonotonic:guided",
        "x",
    ],
)
def test_runtime_schedule(programs, schedule):
    served_like_stock(programs["configured/schedule.c"], env={"OMP_SCHEDULE": schedule})


@pytest.mark.parametrize(
    ("settings", "megabytes"),
    [
        ("", 1),
        ("OMP_STACKSIZE=40M", 38),
        ("OMP_STACKSIZE=30000", 28),
        ("OMP_STACKSIZE=20971520b", 18),
        ("OMP_STACKSIZE=1g", 20),
        ("OMP_STACKSIZE=256k", 0),
        ("GOMP_STACKSIZE=20480", 18),
        ("OMP_STACKSIZE=24M GOMP_STACKSIZE=1024", 22),
        ("OMP_STACKSIZE=huge GOMP_STACKSIZE=20M", 18),
        ("OMP_STACKSIZE=1b", 1),
    ],
)
def test_workers_get_the_stack_that_was_asked_for(programs, settings, megabytes):
    served_like_stock(programs["configured/stack_size.c"], megabytes, env=variables(settings))


@pytest.mark.parametrize("settings", ["OMP_WAIT_POLICY=active", "OMP_WAIT_POLICY=passive", "GOMP_SPINCOUNT=100"])
def test_any_wait_policy_makes_progress_on_one_cpu(programs, settings):
    assert served(*ONE_CPU, programs["surviving/one_team.c"], env=variables(settings)) == "team of 3\n"


@needs_two_cpus
@pytest.mark.parametrize(
    "settings",
    [
        "",
        "OMP_PROC_BIND=true",
        "OMP_PROC_BIND=master",
        "OMP_PLACES=cores",
        f"OMP_PLACES={FIVE_PLACES}",
        f"OMP_PLACES={FIVE_PLACES} OMP_PROC_BIND=false",
        f"OMP_PLACES={FIVE_PLACES} OMP_PROC_BIND=close",
        f"OMP_PLACES={FIVE_PLACES} OMP_PROC_BIND=spread",
        f"OMP_PLACES={FIVE_PLACES} OMP_PROC_BIND=spread,close",
        f"OMP_PLACES={FIVE_PLACES} OMP_PROC_BIND=close,spread,master",
        f"GOMP_CPU_AFFINITY={SECOND},{FIRST},{SECOND}",
    ],
)
def test_members_are_placed_as_libgomp_places_them(programs, settings):
    program, environment = programs["configured/placement.c"], variables(settings)
    assert_same_lines(served(program, "check CPUs", env=environment), on_stock(program, env=environment).stdout)


@pytest.mark.parametrize("places", [FIVE_PLACES, f"{{{FIRST},{SECOND}}}"])
def test_affinity_format_names_the_members_place(programs, places):
    served_like_stock(programs["served/affinity_format.c"], env={"OMP_PLACES": places, "OMP_PROC_BIND": "close"})


@pytest.mark.parametrize(("most", "order"), [(9, "4 3 2 1 0"), (2, "2 2 2 1 0")])
def test_urgent_tasks_run_first(programs, most, order):
    output = served_like_stock(programs["configured/priorities.c"], env={"OMP_MAX_TASK_PRIORITY": most})
    assert output.split() == order.split() * 2


def test_fortran_sees_its_places(programs):
    served_like_stock(programs["served/fortran.f90"], env={"OMP_PLACES": FIVE_PLACES, "OMP_PROC_BIND": "spread"})


@needs_two_cpus
def test_children_of_a_bound_thread_get_the_original_cpus(programs):
    output = served(programs["configured/bound_children.c"], env={"OMP_PROC_BIND": "true"})
    children = [f"{kind} {len(CPUS)}" for kind in ("fork", "spawn", "thread")]
    assert output.splitlines() == [*children, "member 1", "member 1", *children]


@needs_two_cpus
def test_children_keep_a_mask_that_the_user_chose(programs):
    served_like_stock("taskset", "-c", SECOND, programs["configured/bound_children.c"], env={"OMP_PROC_BIND": "true"})


@pytest.mark.parametrize("binding", ["false", pytest.param("spread,close", marks=pytest.mark.heavy)])
def test_affinity_is_displayed_when_a_team_changes(programs, binding):
    command = programs["configured/changing_teams.c"]
    env = variables(f"OMP_DISPLAY_AFFINITY=true OMP_AFFINITY_FORMAT=%L:%a:%n/%N:%A OMP_PROC_BIND={binding}")
    # Two places, so that every team divides evenly: libgomp misplaces the new threads of a team that does not.
    env |= {"OMP_PLACES": f"{{{CPUS[0]}}},{{{CPUS[-1]}}}"} if binding != "false" else {}
    assert "2:1:1/2" in on_stock(command, env=env).stderr
    served_like_stock(command, env=env)


@pytest.mark.parametrize("settings", [{"OMP_WAIT_POLICY": "active"}, {"GOMP_SPINCOUNT": "100g"}], ids=str)
def test_only_the_workers_that_libgomp_would_keep_go_on_spinning(programs, tmp_path, settings):
    # A team that outnumbers its CPUs never spins for long, and on a crowded machine folding would park the worker.
    program = programs["configured/idle_workers.c"]
    env = settings | {"LD_PRELOAD": preload_for(8, tmp_path), "UNSPIN_NO_FOLDING": 1}
    assert served(program, env=env) == "R\n"
    assert served(program, "nested", env=env) == "S\n"
