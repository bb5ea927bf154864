"""The observer changes no result, and counts what really ran."""

import subprocess

import pytest

from tests.observe.support import PASSIVE, doctor, habit, observe, plugin, pool_of, program
from tests.support.commands import PYTHON, UNSPIN, run

THREE = {**PASSIVE, "OMP_NUM_THREADS": 3}


@pytest.mark.parametrize(("compiler", "runtime"), [("gcc", "gnu"), ("clang", "llvm")])
def test_every_entry_point_is_forwarded_and_counted(compiler, runtime):
    binary = program("constructs.c", compiler=compiler)
    record, result = doctor("--", binary, env=THREE)
    assert result.stdout == run(binary, env=THREE).stdout != ""
    (process,) = record.processes
    assert [library.openmp for library in process.libraries] == [runtime]
    shapes = sorted((site.calls, site.parallel_calls, site.team_max) for site in process.sites)
    assert shapes == [(40, 40, 3)] * 10 + [(40, 40, 4), (160, 0, 0)]
    assert not any(site.short_calls or site.unfinished for site in process.sites)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_site_keeps_the_requested_and_the_actual_team(compiler):
    record = observe(program(compiler=compiler), "team", 5, env={"OMP_THREAD_LIMIT": 2, "KMP_WARNINGS": 0})
    (site,) = record.processes[0].sites
    assert (site.requested_max, site.team_max, site.short_calls) == (5, 2, 1)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_site_is_named_after_its_function(compiler):
    (site,) = observe(program("habits.c", "-O0", compiler=compiler), "team", 2).processes[0].sites
    assert site.library == "habits"
    assert site.symbol == "empty_team"


def test_work_is_told_from_spinning():
    # Each member works by its own CPU clock, so these orders hold under any load.
    each = 0.1
    process = habit("work", each, env=PASSIVE).processes[0]
    (site,), workers, caller = process.sites, pool_of(process, "gnu-openmp"), pool_of(process, "main")
    assert each <= site.worker_seconds <= workers.cpu_seconds
    assert each <= site.work_seconds - site.worker_seconds <= caller.cpu_seconds
    assert workers.cpu_seconds + caller.cpu_seconds == pytest.approx(process.cpu_seconds)
    assert workers.spin_seconds == pytest.approx(workers.cpu_seconds - site.worker_seconds)


def test_a_change_of_count_is_on_the_timeline():
    assert [event.number for event in habit("counts", env=PASSIVE).events if event.kind == "count"] == [2, 3]


def test_a_count_set_through_a_handle_on_the_real_runtime_is_obeyed():
    script = (
        f"import ctypes; plugin = ctypes.CDLL({str(plugin())!r})\n"
        "ctypes.CDLL('libgomp.so.1').omp_set_num_threads(5); print(plugin.team_size())"
    )
    record, result = doctor("--", PYTHON, "-c", script, env=PASSIVE)
    assert result.stdout == "5\n"
    assert record.processes[0].sites[0].team_max == 5


def test_a_runtime_that_the_user_preloads_still_runs_the_regions():
    found = subprocess.check_output(["ldd", program(compiler="clang")], text=True)
    libomp = next(word for word in found.split() if "/libomp" in word)
    (process,) = habit("regions", 10, env={**PASSIVE, "LD_PRELOAD": libomp}).processes
    assert (process.sites[0].calls, process.sites[0].runtime[:6]) == (10, "libomp")
    assert pool_of(process, "llvm-openmp").created == 1


def test_probes_for_openmp_do_not_find_the_observer():
    names = ("GOMP_parallel", "__kmpc_fork_call", "omp_get_num_threads")
    script = f"import ctypes; print([hasattr(ctypes.CDLL(None), name) for name in {names}])"
    record, result = doctor("--", PYTHON, "-c", script)
    assert record.processes[0].observed
    assert result.stdout == "[False, False, False]\n"


def test_under_unspin_run_the_regions_reach_unspins_runtime():
    process = observe(UNSPIN, "run", "--quiet", program(), "churn", 400).processes[0]
    assert process.on_unspin
    assert (process.sites[0].calls, process.sites[0].runtime) == (400, "libunspin.so")
    assert pool_of(process, "unspin").created == 4
