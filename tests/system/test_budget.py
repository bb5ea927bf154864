import json
import os

import pytest

from tests.support.cgroups import cpu_quota, pids_limit
from tests.support.commands import UNSPIN, run, unspin
from tests.system.trees import CPU, cgroup_v1, cgroup_v2, machine, numa, smt, write
from unspin.system.budget import read_budget

SERVER = machine(smt(8))


@pytest.fixture
def budget_of(tmp_path):
    return lambda files: read_budget(write(tmp_path, files)).to_dict()


@pytest.mark.parametrize(
    ("files", "logical", "physical"),
    [
        pytest.param(SERVER, 16, 8, id="smt"),
        pytest.param(machine(smt(8), siblings_file="thread_siblings_list"), 16, 8, id="older file name"),
        pytest.param(machine(smt(8), mask="0-1,8-9"), 4, 2, id="mask of whole cores"),
        pytest.param(machine(smt(8), mask="0-3"), 4, 4, id="mask of single siblings"),
        pytest.param(machine(smt(2), mask="0-255"), 4, 2, id="mask wider than the machine"),
        pytest.param(SERVER | {f"{CPU}/online": "1-7,9-10"}, 9, 7, id="offline CPUs"),
        pytest.param({f"{CPU}/cpu{n}/topology/thread_siblings": "00,00000003" for n in (0, 1)}, 2, 1, id="masks only"),
    ],
)
def test_threads_are_the_physical_cores_in_the_mask(budget_of, files, logical, physical):
    budget = budget_of(files)
    assert (budget["logical_cpus"], budget["physical_cores"], budget["threads"]) == (logical, physical, physical)


@pytest.mark.parametrize(
    "marks",
    [
        {"sys/devices/cpu_atom/cpus": "4-6"},
        {f"{CPU}/cpu{cpu}/cpu_capacity": size for cpu, size in enumerate([1024, 1024, 990, 990, 400, 400, 400])},
    ],
)
def test_efficiency_cores_are_told_apart_and_counted(budget_of, marks):
    budget = budget_of(machine([(0, 1), (2, 3), (4,), (5,), (6,)]) | marks)
    assert (budget["performance_cores"], budget["efficiency_cores"], budget["threads"]) == (2, 3, 5)


def test_only_numa_nodes_in_the_mask_are_listed(budget_of):
    budget = budget_of(machine(smt(6), mask="1-3") | numa("0-1,6-7", "2-3,8-9", "4-5,10-11"))
    assert budget["numa_nodes"] == {"0": "1", "2": "2-3"}


@pytest.mark.parametrize(
    ("files", "quota", "threads"),
    [
        pytest.param(cgroup_v2("/", {"cpu.max": "50000 100000"}), 0.5, 1, id="500m"),
        pytest.param(cgroup_v2("/", {"cpu.max": "125000 50000"}), 2.5, 3, id="2500m"),
        pytest.param(cgroup_v2("/", {"cpu.max": "max 100000", "cpu.weight": "1"}), None, 8, id="weight"),
        pytest.param(cgroup_v2("/", {"cpu.max": "6400000 100000"}), 64, 8, id="more than the machine"),
        pytest.param(
            cgroup_v2("/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "500000 100000", "c/cpu.max": "1000 1000"}),
            3,
            3,
            id="tightest ancestor",
        ),
        pytest.param(cgroup_v2("/a:b c", {"a:b c/cpu.max": "200000 100000"}), 2, 2, id="colon and space in the path"),
        pytest.param(cgroup_v2("/../out", {"cpu.max": "100000 100000"}), None, 8, id="outside the namespace"),
        pytest.param(cgroup_v1("/pod/app", {"pod": 400_000, "pod/app": -1}), 4, 4, id="v1 beside v2"),
        pytest.param(cgroup_v1("/docker/1f", {".": 200_000}, "/docker/1f"), 2, 2, id="v1 with no namespace"),
        pytest.param(cgroup_v1("/docker/1f2", {".": 200_000}, "/docker/1f"), None, 8, id="another group's mount"),
    ],
)
def test_quotas_round_up(budget_of, files, quota, threads):
    budget = budget_of(SERVER | files)
    assert (budget["quota_cpus"], budget["threads"]) == (quota, threads)


@pytest.mark.parametrize(
    ("environ", "threads"),
    [
        ("SLURM_CPUS_PER_TASK=2\0SLURM_CPUS_ON_NODE=6", 2),
        ("SLURM_CPUS_ON_NODE=6", 6),
        ("SLURM_CPUS_PER_TASK=64", 8),
        ("SLURM_CPUS_PER_TASK=4(x2)", 8),
    ],
)
def test_slurm_can_only_lower_the_budget(budget_of, environ, threads):
    assert budget_of(SERVER | {"proc/self/environ": environ})["threads"] == threads


def test_the_pids_limit_with_least_room_and_the_process_limit_are_reported(budget_of):
    limits = {"a/pids.max": 500, "a/pids.current": 490, "a/b/pids.max": 100, "a/b/pids.current": 3}
    budget = budget_of(SERVER | cgroup_v2("/a/b", limits) | {"proc/self/limits": "Max processes  77  900  processes"})
    assert (budget["pids_max"], budget["pids_current"], budget["process_limit"]) == (500, 490, 77)


def test_a_missing_file_makes_only_its_own_fact_unknown(budget_of):
    budget = budget_of({f"{CPU}/online": "0-5"} | cgroup_v2("/", {"cpu.max": "400000 100000"}))
    assert (budget["logical_cpus"], budget["threads"], budget["unknown"]) == (6, 4, ["physical_cores"])


def test_a_tree_with_nothing_readable_gives_one_thread(tmp_path):
    (tmp_path / CPU / "online").mkdir(parents=True)
    (tmp_path / "proc/self").mkdir(parents=True)
    os.mkfifo(tmp_path / "proc/self/cgroup")
    assert "1 (no CPU count could be read)" in unspin("budget", "--root", tmp_path, timeout=30).stdout


def test_the_command_says_why_and_keeps_this_machine_out_of_a_saved_tree(tmp_path):
    root = write(tmp_path, SERVER | cgroup_v2("/", {"cpu.max": "250000 100000"}))
    text = unspin("budget", "--root", root, env={"SLURM_CPUS_PER_TASK": 1}).stdout
    assert "3 (a cgroup quota of 2.5 CPUs)" in text
    assert "8 more CPUs are SMT siblings" in text


def test_a_wrong_root_is_named(tmp_path):
    result = unspin("budget", "--root", tmp_path / "nowhere", check=False)
    assert result.returncode == 2
    assert "nowhere is not a folder" in result.stderr


def live_budget(*prefix):
    return json.loads(run(*prefix, UNSPIN, "budget", "--format", "json").stdout)


def test_a_real_mask_is_seen():
    budget = live_budget("taskset", "-c", min(os.sched_getaffinity(0)))
    assert (budget["logical_cpus"], budget["threads"]) == (1, 1)


def test_a_real_quota_is_seen():
    with cpu_quota(0.75) as prefix:
        budget = live_budget(*prefix)
    assert (budget["quota_cpus"], budget["threads"]) == (0.75, 1)


def test_the_command_works_where_no_thread_can_be_created():
    with pids_limit(1) as prefix:
        assert live_budget(*prefix)["pids_max"] == 1
