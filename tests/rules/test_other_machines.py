"""Faults that need a large machine, judged on a run's figures and a saved machine tree."""

import pytest

from tests.system import trees
from unspin.observe import machine_record
from unspin.record.model import UNSPIN, Library, PoolUse, Process, Run, Sample, Site, ThreadFailure
from unspin.rules import judge

SERVER = trees.machine(trees.smt(24))
CONTAINER = SERVER | trees.cgroup_v2("/", {"cpu.max": "400000 100000"})
LAPTOP = trees.machine([(cpu,) for cpu in range(12)]) | {"sys/devices/cpu_atom/cpus": "4-11"}


def ran(tmp_path, tree, team, spin_share, variables=None):
    """Ten seconds of one OpenMP team."""
    record = machine_record(variables or {}, trees.write(tmp_path, tree))
    cpu = 10.0 * (team - 1)
    use = PoolUse(pool="gnu-openmp", library="libgomp.so.1", peak_threads=team - 1, busy_threads=team - 1)
    use.cpu_seconds, use.spin_seconds, use.active_seconds = cpu, cpu * spin_share, 10.0
    site = Site(library="libtorch_cpu.so", runtime=use.library, calls=900, parallel_calls=900, seconds=9, team_max=team)
    process = Process(pid=7, observed=True, ended=10, cpu_seconds=cpu + 10, pools=[use], sites=[site])
    process.variables = record.variables
    process.libraries = [Library(name=use.library, pool=use.pool, openmp="gnu")]
    record.kind, record.processes, record.run = "command", [process], Run(seconds=10, cpu_seconds=cpu + 10)
    return record


def outcome(record):
    return [(finding.rule, finding.severity) for finding in judge(record)]


def test_hyper_threads_that_spin_are_one_finding(tmp_path):
    (finding,) = judge(ran(tmp_path, SERVER, 48, spin_share=0.8))
    assert (finding.rule, finding.severity, finding.symptoms) == ("threads-exceed-cores", "warning", ("spin-waste",))
    assert (finding.fix, finding.cured_by_run) == ("export OMP_NUM_THREADS=24", True)


def test_hyper_threads_that_work_are_no_fault(tmp_path):
    assert outcome(ran(tmp_path, SERVER, 48, spin_share=0.05)) == [("threads-exceed-cores", "info")]


def test_one_thread_per_core_is_quiet(tmp_path):
    assert outcome(ran(tmp_path, SERVER, 24, spin_share=0.05)) == []


def test_efficiency_cores_are_pointed_out(tmp_path):
    (finding,) = judge(ran(tmp_path, LAPTOP, 12, spin_share=0.3))
    assert (finding.rule, finding.severity) == ("threads-exceed-cores", "info")
    assert finding.fix.endswith("OMP_NUM_THREADS=4")


def test_a_quota_is_blamed_and_not_the_cores(tmp_path):
    assert outcome(ran(tmp_path, CONTAINER, 48, spin_share=0.8)) == [("threads-exceed-budget", "warning")]


@pytest.mark.parametrize("obstacle", [{}, {"UNSPIN_NO_FOLDING": "1"}, {"OMP_PROC_BIND": "true"}])
def test_the_users_own_count_is_cured_only_by_folding(tmp_path, obstacle):
    (finding,) = judge(ran(tmp_path, CONTAINER, 16, spin_share=0, variables={"OMP_NUM_THREADS": "16", **obstacle}))
    assert "OMP_NUM_THREADS=16" in finding.evidence[2]
    assert (finding.cured_by_run, "OMP_NUM_THREADS" in finding.fix) == (not obstacle, bool(obstacle))


@pytest.mark.parametrize(
    ("variables", "faults"), [({}, 0), ({"KMP_HW_SUBSET": "48c"}, 0), ({"UNSPIN_NO_FOLDING": "1"}, 1)]
)
def test_a_team_that_unspin_folds_is_no_fault(tmp_path, variables, faults):
    record = ran(tmp_path, CONTAINER, 48, spin_share=0, variables=variables)
    record.processes[0].on_unspin, record.processes[0].pools[0].pool = True, UNSPIN
    assert len(judge(record)) == faults


@pytest.mark.parametrize(
    ("tree", "variables", "expected"),
    [
        (SERVER, {}, [("threads-exceed-cores", "info")]),
        (SERVER, {"OMP_NUM_THREADS": "24"}, []),
        (SERVER, {"OMP_NUM_THREADS": "96"}, [("threads-exceed-cores", "warning")]),
        (SERVER, {"SLURM_CPUS_PER_TASK": "2"}, [("threads-exceed-budget", "warning")]),
        (CONTAINER, {}, [("threads-exceed-budget", "warning")]),
        (CONTAINER, {"OMP_NUM_THREADS": "4", "OMP_DYNAMIC": "TRUE"}, [("dynamic-teams", "warning")]),
    ],
)
def test_variables_are_judged_without_a_run(tmp_path, tree, variables, expected):
    assert outcome(machine_record(variables, trees.write(tmp_path, tree))) == expected


@pytest.mark.parametrize(
    ("failure", "blamed"),
    [
        (ThreadFailure(pids_max=512, pids_refusals=3, process_limit=4096), "pids.max"),
        (ThreadFailure(pids_max=512, pids_refusals=0, process_limit=100), "ulimit -u"),
        (ThreadFailure(pids_max=512, process_limit=100, stack_fits=False, address_space_limit=1 << 30), "ulimit -v"),
        (ThreadFailure(stack_fits=False, stack_size=1 << 40), "would not map"),
        (ThreadFailure(pids_max=512, pids_refusals=0), "no limit that is visible"),
    ],
)
def test_the_limit_that_was_really_hit_is_blamed(tmp_path, failure, blamed):
    record = ran(tmp_path, SERVER, 24, spin_share=0)
    record.processes[0].failure = failure
    (finding,) = judge(record)
    assert blamed in finding.summary


@pytest.mark.parametrize(("busy_cpus", "severity"), [(1, "warning"), (23, "warning"), (24, "info")])
def test_a_serial_child_is_a_fault_unless_every_core_has_one(tmp_path, busy_cpus, severity):
    record = ran(tmp_path, SERVER, 24, spin_share=0)
    opencv = Library(name="cv2.abi3.so", pool="opencv", alone_seconds=8)
    record.processes[0].libraries.append(opencv)
    record.processes[0].pools = [PoolUse(pool="opencv", library=opencv.name, peak_threads=23, threads_at_fork=23)]
    child = Process(pid=8, parent=7, forked=True, started=2, ended=10, cpu_seconds=8, alone_seconds=8)
    child.libraries = [opencv]
    record.processes.append(child)
    record.samples = [Sample(time=time, cpus={"main": busy_cpus}) for time in range(3, 11)]
    assert outcome(record) == [("serial-after-fork", severity)]
