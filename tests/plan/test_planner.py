import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.system.trees import machine, numa, smt, write
from unspin.plan.config import Config, TunedFor
from unspin.plan.describe import one_line
from unspin.plan.environment import user_environment
from unspin.plan.placement import useful_placements
from unspin.plan.planner import Options, Runtime, make_plan
from unspin.startup.handover import without_plan
from unspin.system.budget import read_budget

OURS = Runtime("/lib/libunspin.so")
NONE = Runtime(None, "it is static")
SAVED = Config(threads=2, env={"MKL_NUM_THREADS": "1", "OMP_WAIT_POLICY": "PASSIVE"}, source="unspin.toml")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """8 cores with SMT, on two NUMA nodes."""
    return read_budget(write(tmp_path_factory.mktemp("server"), machine(smt(8)) | numa("0-3,8-11", "4-7,12-15")))


def test_the_budget_is_announced_and_not_exported(server):
    plan = make_plan(Options(), {}, server, OURS)
    assert "8 threads per pool (8 physical cores; --keep-threads" in one_line(plan)
    assert plan.apply({}).keys().isdisjoint({"OMP_NUM_THREADS", "UNSPIN_THREADS"})


def test_without_the_library_the_count_is_exported(server):
    assert make_plan(Options(), {}, server, NONE).apply({})["OMP_NUM_THREADS"] == "8"


@pytest.mark.parametrize("runtime", [OURS, NONE])
def test_keep_threads_overrides_every_saved_count_and_placement(server, runtime):
    plan = make_plan(Options(keep_threads=True, config=SAVED._replace(placement="numa")), {}, server, runtime)
    environ = plan.apply({})
    assert (plan.threads, plan.cpus, environ["OMP_WAIT_POLICY"]) == (None, None, "PASSIVE")
    assert not any("NUM_THREADS" in name for name in environ)


@pytest.mark.parametrize("name", ["KMP_HW_SUBSET", "OMP_NUM_THREADS_ALL"])
def test_no_default_is_exported_over_a_weaker_setting_of_the_users(server, name):
    assert "OMP_NUM_THREADS" not in make_plan(Options(), {name: "2"}, server, NONE).apply({})
    assert name in one_line(make_plan(Options(), {name: "2"}, server, OURS))
    assert make_plan(Options(threads=3), {name: "2"}, server, NONE).apply({})["OMP_NUM_THREADS"] == "3"


@pytest.mark.parametrize(("platform", "is_short"), [("darwin", True), ("win32", False)])
def test_a_short_spin_is_set_and_announced_only_where_openblas_reads_it(server, monkeypatch, platform, is_short):
    monkeypatch.setattr("sys.platform", platform)
    plan = make_plan(Options(), {}, server, NONE)
    assert ("OpenBLAS" in one_line(plan), "OPENBLAS_THREAD_TIMEOUT" in plan.apply({})) == (is_short, is_short)


def test_the_block_time_is_left_alone(server):
    assert "KMP_BLOCKTIME" not in make_plan(Options(), {}, server, NONE).apply({})
    assert "KMP_BLOCKTIME" not in make_plan(Options(config=SAVED), {}, server, OURS).apply({})


def test_the_users_variables_win_over_a_config(server):
    own = {"OMP_NUM_THREADS": "5", "OMP_WAIT_POLICY": "active"}
    plan = make_plan(Options(config=SAVED), own, server, OURS)
    environ = plan.apply(own)
    assert own.items() <= environ.items()
    assert environ.keys().isdisjoint({"MKL_NUM_THREADS", "UNSPIN_THREADS"})
    assert len(plan.warnings) == 2


@pytest.mark.parametrize(
    ("config", "applied"),
    [
        (SAVED._replace(tuned_for=TunedFor(8, 16)), True),
        (SAVED._replace(tuned_for=TunedFor(8, 96)), True),
        (SAVED._replace(tuned_for=TunedFor(8, 8), placement="cores"), False),
        (SAVED._replace(tuned_for=TunedFor(8, 32), threads=32), False),
        (SAVED._replace(tuned_for=TunedFor(4, 16)), False),
    ],
)
def test_a_config_is_applied_only_on_the_budget_it_was_tuned_for(server, config, applied):
    plan = make_plan(Options(config=config), {}, server, OURS)
    assert ("MKL_NUM_THREADS" in plan.apply({})) == applied
    assert ("unspin.toml is not applied" in "".join(plan.warnings)) != applied


@pytest.mark.parametrize(
    ("config", "cpus", "threads"),
    [
        (Config(placement="cores"), tuple(range(8)), None),
        (Config(placement="siblings", threads=4), (0, 1, 8, 9), 4),
        (Config(placement="siblings"), (0, 1, 2, 3, 8, 9, 10, 11), 8),
        (Config(placement="numa"), (0, 1, 2, 3, 8, 9, 10, 11), 4),
        (Config(placement="performance"), None, 8),
    ],
)
def test_a_placement_narrows_the_mask(server, config, cpus, threads):
    plan = make_plan(Options(config=config), {}, server, OURS)
    assert (plan.cpus, plan.threads) == (cpus, threads)


def test_only_placements_that_change_something_are_useful(tmp_path):
    hybrid = machine([(0,), (1,), (2,)]) | numa("0-2") | {"sys/devices/cpu_atom/cpus": "2"}
    assert useful_placements(read_budget(write(tmp_path, hybrid))) == ("performance",)


def test_a_runtime_that_is_not_installed_is_reported(server):
    plan = make_plan(Options(config=Config(runtime="intel")), {}, server, OURS)
    assert 'asks for the "intel" runtime, which is not installed' in plan.warnings[0]


environments = st.fixed_dictionaries(
    {},
    optional={
        "LD_PRELOAD": st.sampled_from(["", "a.so", "/b.so /c.so:", "/lib/libomp.so"]),
        "PYTHONPATH": st.sampled_from(["", "src", ":src", "/a b:"]),
        **dict.fromkeys(
            ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "KMP_BLOCKTIME", "OMP_WAIT_POLICY", "OPENBLAS_THREAD_TIMEOUT"],
            st.sampled_from(["1", "16", "4,2"]) | st.text(min_size=1),
        ),
    },
)
options = st.builds(
    Options,
    threads=st.none() | st.integers(1, 9),
    workers=st.none() | st.integers(1, 9),
    pin=st.booleans(),
    config=st.sampled_from([None, SAVED]),
)


@settings(deadline=None)
@given(options, environments, st.sampled_from([OURS, NONE, Runtime("/lib/libomp.so", name="llvm")]))
def test_a_nested_launch_sees_exactly_the_users_own_variables(server, options, own, runtime):
    launched = make_plan(options, own, server, runtime, "/unspin/site").apply(own)
    assert user_environment(launched) == own | {"UNSPIN_PLANNED": "1"}
    assert without_plan(user_environment(launched)) == own


def test_a_value_changed_since_the_launch_is_the_users(server):
    launched = make_plan(Options(), {}, server, NONE).apply({})
    assert without_plan(launched | {"OMP_NUM_THREADS": "3"}) == {"OMP_NUM_THREADS": "3"}


@pytest.mark.parametrize(
    ("threads", "environ", "runtime", "warning"),
    [
        (12, {}, OURS, None),
        (8, {}, NONE, None),
        (12, {"OMP_THREAD_LIMIT": "12", "MKL_DYNAMIC": "false"}, OURS, None),
        (12, {}, NONE, "OpenBLAS and XGBoost stop at the CPUs that they find, short of --threads 12"),
        (12, {"OMP_THREAD_LIMIT": "4"}, OURS, "OMP_THREAD_LIMIT=4 is your setting and keeps teams below --threads 12"),
        (96, {}, OURS, "OpenBLAS stops at its build's maximum"),
    ],
)
def test_a_count_that_cannot_be_exact_is_named(server, threads, environ, runtime, warning):
    warnings = make_plan(Options(threads=threads), environ, server, runtime).warnings
    assert [warning in each for each in warnings] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("threads", "environ", "is_named"), [(8, {}, False), (60, {}, True), (60, {"MKL_DYNAMIC": "false"}, False)]
)
def test_mkls_cap_is_named_where_it_holds(server, threads, environ, is_named):
    plan = make_plan(Options(threads=threads), environ, server, OURS)
    assert (f"MKL (as in PyTorch) takes at most {server.physical_cores}" in one_line(plan)) == is_named
