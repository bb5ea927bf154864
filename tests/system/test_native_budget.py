"""The launcher announces Python's budget, and each process applies the C one."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.commands import run
from tests.support.compiling import build
from tests.system.test_allocation import HOSTS, JOBS, variables
from tests.system.trees import CPU, cgroup_v1, cgroup_v2, listed, machine, write
from unspin.system.budget import read_budget

HERE = Path(__file__).parent
NATIVE = HERE.parents[1] / "native"


@pytest.fixture(scope="module")
def print_budget(tmp_path_factory):
    names = ("sizing/budget.c", "sizing/allocation.c", "handover/variables.c", "base/cgroup.c", "base/system.c")
    sources = [NATIVE / name for name in (*names, "base/capacity.c")]
    output = tmp_path_factory.mktemp("budget") / "print_budget"
    return build(HERE / "print_budget.c", output, "-D_GNU_SOURCE", f"-I{NATIVE}", *sources, openmp=False)


@st.composite
def topologies(draw):
    cpus = draw(st.permutations(range(draw(st.integers(1, 24)))))
    width = draw(st.sampled_from([1, 2, 4]))
    cores = [sorted(cpus[start : start + width]) for start in range(0, len(cpus), width)]
    mask = cpus if draw(st.booleans()) else draw(st.lists(st.sampled_from(cpus), min_size=1, unique=True))
    files = machine(cores, listed(mask), draw(st.sampled_from(["core_cpus_list", "thread_siblings_list"])))
    if draw(st.integers(0, 9)) == 9:
        files = {name: text for name, text in files.items() if not name.startswith(f"{CPU}/cpu")}
    return files, mask


@st.composite
def cgroups(draw):
    parts = draw(st.lists(st.sampled_from(["pod", "a b", "x:y", "pod1"]), max_size=3))
    quotas = st.none() | st.integers(1000, 1_200_000)
    if draw(st.booleans()):
        period = draw(st.sampled_from([100_000, 50_000]))
        limits = {
            "/".join([*parts[:depth], "cpu.max"]): f"{draw(quotas) or 'max'} {period}"
            for depth in range(len(parts) + 1)
        }
        return cgroup_v2("/" + "/".join(parts), limits)
    hidden = draw(st.integers(0, len(parts)))
    mount_root = draw(st.sampled_from(["/" + "/".join(parts[:hidden]).replace(" ", "\\040"), "/po"]))
    limits = {"/".join([".", *parts[hidden:depth]]): draw(quotas) or -1 for depth in range(hidden, len(parts) + 1)}
    return cgroup_v1("/" + "/".join(parts), limits, mount_root)


counts = st.integers(0, 30).map(str) | st.sampled_from(["", " 3 ", "-2", "4(x2)", "2.5"])
COUNTS = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "SLURM_NTASKS", "NSLOTS", "LSB_DJOB_NUMPROC", "NCPUS")
jobs = st.builds(
    lambda job, changes: variables(job[0]) | changes,
    st.sampled_from(list(JOBS.values())),
    st.dictionaries(st.sampled_from(COUNTS), counts, max_size=2),
)


@settings(deadline=None, max_examples=200)
@given(topologies(), cgroups(), jobs)
def test_c_and_python_agree(print_budget, topology, groups, environ):
    files, mask = topology
    with tempfile.TemporaryDirectory() as root:
        expected = read_budget(write(root, files | groups | HOSTS), environ=environ)
        printed = run(print_budget, root, *mask, env=environ).stdout
    assert printed == f"{expected.logical_cpus} {expected.threads}\n"


def test_c_reads_every_schedulers_job(print_budget, tmp_path):
    root = write(tmp_path, machine([(cpu,) for cpu in range(32)]) | HOSTS)
    read = {name: run(print_budget, root, *range(32), env=variables(job[0])).stdout for name, job in JOBS.items()}
    assert read == {name: f"32 {job[2]}\n" for name, job in JOBS.items()}
