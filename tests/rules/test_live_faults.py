"""Each fault, made by a real program, gets its rule and no other warning, and goes when its printed fix is applied."""

import os
import re
import shutil
import signal
from pathlib import Path

import msgspec
import pytest

from tests.observe.support import (
    BUDGET,
    FROM_LOAD,
    PASSIVE,
    TINY_REGIONS,
    asleep,
    faults,
    habit,
    needs_two_cpus,
    observe,
    only_fault,
    own_faults,
    plugin,
    program,
    running,
    seen,
)
from tests.rules.fixes import assert_fixes, fixed
from tests.rules.states import ENDLESS, ENOUGH, LONG, crowd, ending_all, has_computed, pool_that, timeline
from tests.support.cgroups import cpu_quota, pids_limit
from tests.support.commands import PYTHON
from unspin.rules import find_rule, judge, verdict

FITTING = {"OMP_NUM_THREADS": BUDGET.threads}
TWO_CORES = list(
    {
        Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings").read_text(): cpu for cpu in BUDGET.affinity
    }.values()
)[:2]


def test_alternating_team_sizes_churn_threads():
    finding = only_fault(habit("churn", 300, env=PASSIVE), "thread-churn")
    assert "created 451 threads" in finding.evidence[0]
    assert finding.cured_by_run
    assert_fixes(finding, program(), "churn", 300, env=PASSIVE)


@needs_two_cpus
def test_tiny_regions_keep_a_team_spinning():
    finding = only_fault(habit("tiny", TINY_REGIONS), "tiny-regions")
    assert f"ran {TINY_REGIONS:,} times" in finding.evidence[0] and finding.fix == "unspin run YOUR_COMMAND"
    assert 0 < finding.cost_share <= 1
    assert_fixes(finding, program(), "tiny", TINY_REGIONS)


@needs_two_cpus
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_an_active_policy_wastes_cpu_between_regions(compiler):
    settings = {"OMP_WAIT_POLICY": "active", "KMP_USE_YIELD": 0}
    finding = only_fault(observe(program(compiler=compiler), "sparse", 0.5, env=settings), "spin-waste")
    assert finding.fix.startswith("unset OMP_WAIT_POLICY")
    by_hand = msgspec.structs.replace(finding, fix=re.sub("unspin run.*\n# or", "#", finding.fix))
    record = fixed(by_hand, program(compiler=compiler), "sparse", 0.5, env=settings, until=asleep())
    assert record.processes[0].sites[0].calls == 1 and "spin-waste" not in faults(record)


@needs_two_cpus
def test_a_team_beside_other_load():
    pinned = [("taskset", "-c", cpu, PYTHON, "-c", "print(flush=True)\nwhile True: pass") for cpu in TWO_CORES]
    command = "taskset", "-c", ",".join(map(str, TWO_CORES)), program(), "uneven", 120
    env, check = {"OMP_WAIT_POLICY": "active"}, find_rule("crowded-openmp").check
    with running(*pinned[0]), running(*pinned[1]):
        (finding,) = check(observe(*command, env=env))
        assert not list(check(fixed(finding, *command, env=env)))


@needs_two_cpus
def test_numpy_and_an_openmp_library_fight():
    script = (
        f"import ctypes, time, numpy; plugin = ctypes.CDLL({str(plugin())!r}); matrix = numpy.ones((200, 200))\n"
        "for _ in range({}):\n    matrix @ matrix; plugin.team_size(); end = time.thread_time() + 0.02\n"
        "    while time.thread_time() < end: pass"
    )
    # Both pools spin through the serial parts however long other load makes those, and after the fix neither does.
    env = {"OMP_WAIT_POLICY": "active", "OPENBLAS_THREAD_TIMEOUT": 30, **FITTING}

    def have_fought(tree):
        return pool_that(lambda use: use.overlap_seconds >= max(LONG, tree.now() / 5))(tree)

    finding = faults(observe(PYTHON, "-c", script.format(ENDLESS), env=env, until=have_fought))["pools-fight"]
    assert "OpenBLAS and GNU OpenMP" in finding.summary
    assert "OPENBLAS_THREAD_TIMEOUT" in finding.fix
    assert_fixes(finding, PYTHON, "-c", script.format(40), env=env)


@needs_two_cpus
def test_workers_with_machine_sized_teams_are_oversubscribed():
    record = observe(
        "sh", "-c", '"$0" busy $1 & "$0" busy $1; wait', program(), ENDLESS, env=FITTING, **ending_all(2, crowd)
    )
    finding = only_fault(record, "oversubscribed-workers")
    assert len(finding.pids) == 2
    assert (finding.cured_by_run, finding.fix) == (True, "unspin run YOUR_COMMAND")


@needs_two_cpus
def test_workers_that_take_turns_are_not_oversubscribed():
    assert not faults(observe("sh", "-c", '"$0" busy 0.6; "$0" busy 0.6', program(), env=FITTING))


@pytest.mark.parametrize(
    ("name", "value", "severity"), [("OMP_DYNAMIC", "true", "error"), ("OMP_THREAD_LIMIT", 1, "warning")]
)
def test_a_team_smaller_than_requested(name, value, severity):
    asked = 4 * os.cpu_count()
    finding = only_fault(habit("team", asked, env={name: value}), "dynamic-teams")
    assert finding.severity == severity
    assert f"asked for {asked} threads" in finding.evidence[0]
    assert finding.fix.startswith(f"unset {name}")
    assert_fixes(finding, program(), "team", asked, env={name: value})


def test_a_team_after_a_fork_hangs():
    finding = only_fault(habit("fork", "team", env=PASSIVE, until=asleep(forked=True)), "fork-after-pool")
    assert finding.severity == "error"
    assert_fixes(finding, program(), "fork", "team", env=PASSIVE)


@pytest.mark.parametrize(("then", "compiler"), [("exec", "gcc"), ("serial", "gcc"), ("team", "clang")])
def test_harmless_forks_are_quiet(then, compiler):
    record = observe(program(compiler=compiler), "fork", then, env=PASSIVE)
    assert len(record.processes) == 2
    assert not faults(record)


@needs_two_cpus
def test_a_count_set_after_the_import_is_late(tmp_path):
    script = tmp_path / "late.py"
    script.write_text("import os\nimport numpy\nos.environ['OPENBLAS_NUM_THREADS'] = '1'\n")
    finding = only_fault(observe(PYTHON, script), "late-setting")
    assert "late.py:2" in finding.evidence[0]
    assert "late.py:3" in finding.evidence[1]
    assert_fixes(finding, PYTHON, script)


def test_a_c_program_can_set_a_count_too_late():
    only_fault(habit("late", 0.01, env={**PASSIVE, "OMP_NUM_THREADS": 2}), "late-setting")


@pytest.mark.parametrize(
    "script",
    [
        "os.environ['OPENBLAS_NUM_THREADS'] = '1'; import numpy; os.environ['OPENBLAS_NUM_THREADS'] = '1'",
        "import numpy; os.environ['OMP_NUM_THREADS'] = '1'; subprocess.run([sys.executable, '-c', 'import numpy'])",
    ],
    ids=["before-the-import", "for-a-child"],
)
def test_a_setting_that_takes_effect_is_not_late(script):
    assert "late-setting" not in faults(observe(PYTHON, "-c", f"import os, subprocess, sys; {script}"))


@needs_two_cpus
def test_a_mask_that_narrows_after_the_load():
    finding = only_fault(habit("narrow", 0.8, env={"OMP_NUM_THREADS": 2}), "narrowed-affinity")
    assert "2 threads share 1 CPU" in finding.summary
    assert_fixes(finding, program(), "narrow", 0.5, env={"OMP_NUM_THREADS": 2})


@needs_two_cpus
def test_binding_confines_a_child():
    record = habit("parent", env={**PASSIVE, "OMP_PROC_BIND": "true"}, until=seen(name="sleep"), send=signal.SIGTERM)
    finding = only_fault(record, "narrowed-affinity")
    assert finding.fix.endswith("\nunset OMP_PROC_BIND")


@needs_two_cpus
def test_binding_alone_is_quiet():
    env = {"OMP_PROC_BIND": "true", "OMP_PLACES": "cores", **FITTING}
    has_long_worked = pool_that(lambda use: use.active_seconds >= LONG and use.busy_threads == BUDGET.threads - 1)
    assert not faults(habit("busy", ENDLESS, env=env, until=has_long_worked, send=ENOUGH))


@needs_two_cpus
@pytest.mark.parametrize(("count", "expected"), [({}, []), ({"OMP_NUM_THREADS": 2}, ["threads-exceed-budget"])])
def test_a_mask_set_before_the_start_is_the_budget(count, expected):
    seconds, ending = (ENDLESS, {"until": has_computed, "send": ENOUGH}) if count else (0.8, {})
    record = observe("taskset", "-c", BUDGET.affinity[0], program(), "busy", seconds, env=count, **ending)
    assert list(faults(record)) == expected


@needs_two_cpus
def test_the_default_team_ignores_a_quota():
    with cpu_quota(0.3) as prefix:
        record = observe(*prefix, program(), "busy", ENDLESS, until=has_computed, send=ENOUGH)
    finding = only_fault(record, "threads-exceed-budget")
    assert "quota of 0.3 CPUs" in finding.summary
    assert finding.cured_by_run


@needs_two_cpus
def test_the_default_team_ignores_slurm():
    finding = only_fault(habit("busy", 0.6, env={"SLURM_CPUS_PER_TASK": 1}), "threads-exceed-budget")
    assert finding.fix == "export OMP_NUM_THREADS=1"
    assert_fixes(finding, program(), "busy", 0.6, env={"SLURM_CPUS_PER_TASK": 1})


def test_a_count_above_the_cores():
    rule = "threads-exceed-cores" if BUDGET.limited_by == "cores" else "threads-exceed-budget"
    finding = only_fault(habit("busy", 0.5, env={"OMP_NUM_THREADS": 2 * BUDGET.logical_cpus}), rule)
    assert finding.cured_by_run
    assert_fixes(finding, program(), "busy", 0.5, env={"OMP_NUM_THREADS": 2 * BUDGET.logical_cpus})


@needs_two_cpus
def test_each_caller_keeps_a_pool():
    env = {**PASSIVE, **FITTING}
    finding = only_fault(habit("callers", 6, env=env), "pool-per-caller")
    assert finding.summary.startswith("6 threads call into OpenMP") and "OMP_NUM_THREADS" not in finding.fix
    assert "from one thread" in finding.fix and "pool-per-caller" not in faults(habit("callers", 1, env=env))


def test_the_pids_limit_is_named():
    with pids_limit(5) as prefix:
        finding = only_fault(observe(*prefix, program(), "team", 20, env=PASSIVE), "thread-creation-failed")
    assert "limit of 5 tasks (pids.max)" in finding.summary


def test_the_address_space_limit_is_named():
    command = ("sh", "-c", 'ulimit -v 400000; exec "$0" team 20', program())
    finding = only_fault(observe(*command, env={**PASSIVE, "OMP_STACKSIZE": "100M"}), "thread-creation-failed")
    assert "ulimit -v" in finding.summary


@pytest.mark.skipif(os.geteuid() == 0 or not shutil.which("prlimit"), reason="root is exempt from this limit")
def test_the_users_limit_is_named():
    assert (
        "ulimit -u"
        in only_fault(observe("prlimit", "--nproc=1", program(), "team", 4), "thread-creation-failed").summary
    )


@needs_two_cpus
def test_a_launcher_leaves_one_thread():
    def is_cpu_bound(tree):
        """A pause of the machine looks like sleep, and a long wait like several threads. More work outweighs both."""
        wanted = [cpus for _, cpus, _ in timeline(tree)]
        is_steady = 4 * (sum(cpus > 1.25 for cpus in wanted) + 2) <= len(wanted)
        times = [watched.ledger.total() for watched in tree.live.values()]
        return is_steady and any(each.cpu >= 0.4 and sum(each) >= 0.85 * tree.now() for each in times)

    command = ("sh", "-c", 'OMP_NUM_THREADS=${OMP_NUM_THREADS:-1} exec "$0" alone "$1"', program())
    finding = only_fault(observe(*command, 200, until=is_cpu_bound), "idle-cpus")
    assert "a launcher set it" in finding.evidence[2]
    assert_fixes(finding, *command, 0.5)


@pytest.mark.parametrize(
    "command",
    [
        ["ls"],
        [PYTHON, "-c", "sum(range(10**7))"],
        [PYTHON, "-c", "import numpy; matrix = numpy.ones((1500, 1500)); matrix @ matrix @ matrix"],
        [PYTHON, "-c", "import torch; matrix = torch.ones(1024, 1024); [matrix @ matrix for _ in range(15)]"],
    ],
    ids=["ls", "single-threaded", "numpy-gemm", "torch-gemm"],
)
def test_healthy_programs_are_quiet(command):
    record = observe(*command, env=FITTING)
    assert record.run.exit_code == 0
    assert not own_faults(record)
    findings = [finding for finding in judge(record) if finding.rule not in FROM_LOAD]
    assert verdict(record, findings).startswith("Threads are not the problem")
