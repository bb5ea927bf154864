import json
import os
import tempfile

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.system.trees import CPU, cgroup_v1, cgroup_v2, machine, numa, smt, write
from unspin.system.budget import read_budget
from unspin.system.cgroups import Mount, parse_membership, parse_mounts
from unspin.system.files import (
    MAX_CPU_NUMBER,
    SystemFiles,
    format_cpu_list,
    parse_cpu_list,
    parse_cpu_mask,
    parse_number,
)

unhurried = settings(deadline=None)
cpu_sets = st.frozensets(st.integers(0, 300), min_size=1)
paths = st.lists(st.text("ab04 \t\\:-é", min_size=1), max_size=4).map(lambda parts: "/" + "/".join(parts))
WHOLE_TREE = machine(smt(2), mask="0-2") | numa("0-3") | {f"{CPU}/cpu0/cpu_capacity": 1024}
WHOLE_TREE |= {"proc/self/limits": "", "proc/self/environ": "", "sys/devices/cpu_atom/cpus": ""}
TREES = [
    WHOLE_TREE | cgroup_v2("/a", {"a/cpu.max": "100000 100000", "pids.max": 9, "pids.current": 1}),
    WHOLE_TREE | cgroup_v1("/a", {"a": 100_000}),
]


@unhurried
@given(cpu_sets)
def test_a_cpu_list_survives_formatting(cpus):
    assert parse_cpu_list(format_cpu_list(cpus)) == cpus


@unhurried
@given(cpu_sets)
def test_a_cpu_mask_gives_its_bits(cpus):
    mask = sum(1 << cpu for cpu in cpus)
    words = [f"{mask >> shift & 0xFFFFFFFF:08x}" for shift in range(288, -1, -32)]
    assert parse_cpu_mask(",".join(words)) == cpus


@unhurried
@given(st.text("0123456789,-fx \n²٣_+") | st.text())
def test_any_text_is_a_set_of_possible_cpus_or_unknown(text):
    for cpus in (parse_cpu_list(text), parse_cpu_mask(text)):
        assert cpus is None or 0 <= min(cpus) <= max(cpus) <= MAX_CPU_NUMBER
    number = parse_number(text)
    assert number is None or str(number) == (text.strip().lstrip("0") or "0")


@unhurried
@given(paths, paths, st.lists(st.sampled_from(["shared:1", "master:22"])))
def test_a_mount_survives_the_kernels_escaping(root, point, optional_fields):
    def escaped(path):
        return "".join(f"\\{ord(letter):03o}" if letter in " \t\n\\" else letter for letter in path)

    fields = ["7", "1", "0:9", escaped(root), escaped(point), "rw", *optional_fields, "-", "cgroup", "none", "rw,cpu"]
    other = "8 1 0:3 / /cgroup rw - tmpfs cgroup rw"
    assert parse_mounts(f"{other}\n{' '.join(fields)}\n") == [Mount(root, point, 1, ("rw", "cpu"))]


@unhurried
@given(paths, paths, st.permutations(range(3)))
def test_a_v1_controller_wins_in_any_order(own, unified, order):
    lines = [f"3:cpuacct,cpu:{own}", f"0::{unified}", "2:cpuset:/elsewhere"]
    text = "\n".join(lines[index] for index in order)
    assert parse_membership(text, "cpu") == (1, own)
    assert parse_membership(text, "pids") == (2, unified)


@unhurried
@given(st.sampled_from(TREES), st.data())
def test_damaged_files_never_stop_the_budget(tree, data):
    junk = st.binary(max_size=40) | st.text("0123456789 -,:/max\n\0", max_size=12).map(str.encode)
    damage = data.draw(st.dictionaries(st.sampled_from(sorted(tree)), junk, min_size=1, max_size=4))
    with tempfile.TemporaryDirectory() as root:
        budget = json.loads(json.dumps(read_budget(write(root, tree | damage)).to_dict(), allow_nan=False))
    assert 1 <= budget["threads"] <= (budget["logical_cpus"] or budget["threads"])


def test_the_live_host_name_is_read_which_picks_a_line_of_a_schedulers_host_file():
    assert SystemFiles().text("/proc/sys/kernel/hostname") == os.uname().nodename
