from pathlib import Path

import pytest

from tests.support.commands import run
from tests.support.compiling import build
from tests.workers.support import PROGRAMS

NATIVE = Path(__file__).parents[2] / "native"


@pytest.fixture(scope="module")
def layout(tmp_path_factory):
    """Lays workers out on two nodes of four cores, where CPU n + 8 is the sibling of CPU n."""
    root = tmp_path_factory.mktemp("machine")
    files = {"node/online": "0-1", "node/node0/cpulist": "0-3,8-11", "node/node1/cpulist": "4-7,12-15"}
    files |= {f"cpu/cpu{cpu}/topology/core_cpus_list": f"{cpu % 8},{cpu % 8 + 8}" for cpu in range(16)}
    for name, text in files.items():
        path = root / "sys/devices/system" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    sources = [NATIVE / f"sizing/{name}.c" for name in ("allocation", "budget", "pinning")]
    sources.append(NATIVE / "handover/variables.c")
    sources += [NATIVE / f"base/{name}.c" for name in ("capacity", "cgroup", "system")]
    flags = ("-D_GNU_SOURCE", f"-I{NATIVE}", *sources)
    program = build(PROGRAMS / "layout.c", root / "layout", *flags, openmp=False)

    def lay_out(mask, workers, machine=root):
        lines = run(program, machine, mask, workers).stdout.splitlines()
        return [[int(cpu) for cpu in line.split()] for line in lines]

    return lay_out


def test_workers_get_whole_cores_and_neighbours_share_a_node(layout):
    assert layout("0-15", 4) == [[0, 1, 8, 9], [2, 3, 10, 11], [4, 5, 12, 13], [6, 7, 14, 15]]


@pytest.mark.parametrize("workers", range(1, 9))
def test_no_worker_spans_nodes_or_shares_a_core(layout, workers):
    masks = layout("0-15", workers)
    assert all(len({cpu % 8 // 4 for cpu in mask}) == 1 for mask in masks)
    cores = [core for mask in masks for core in {cpu % 8 for cpu in mask}]
    assert len(cores) == len(set(cores)) == (4 if workers == 1 else 8)


def test_a_lopsided_mask_is_divided_by_its_cores(layout):
    assert layout("1-4,9", 4) == [[1, 9], [2], [3], [4]]


def test_surplus_workers_are_spread_evenly(layout):
    assert sorted(layout("0-1", 4)) == [[0], [0], [1], [1]]


def test_a_machine_without_topology_is_one_node(layout, tmp_path):
    assert layout("0-3", 2, tmp_path) == [[0, 1], [2, 3]]
