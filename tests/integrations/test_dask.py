import importlib.metadata
import re

import pytest

from tests.support.commands import unspin
from unspin.system.budget import read_budget

pytestmark = pytest.mark.heavy
BUDGET = read_budget(environ={}).threads


@pytest.fixture(scope="module", params=["installed", "oldest"])
def cluster(run_cluster, request):
    if request.param == "installed":
        return run_cluster("on_dask")
    (declared,) = (each for each in importlib.metadata.requires("unspin") if each.startswith("distributed>="))
    oldest = re.match(r"distributed>=([\d.]+)", declared)[1]
    folder, observed = run_cluster("on_dask", f"distributed=={oldest}", f"dask=={oldest}", "importlib-metadata", "zipp")
    assert observed["version"] == oldest
    return folder, observed


def test_a_worker_that_has_already_run_tasks_is_raised_to_its_share(cluster):
    (stock,), (alone,) = cluster[1]["stock"], cluster[1]["alone"]
    assert (stock["counts"], stock["regions"]) == ([1], 0)
    assert alone["counts"] == [BUDGET]
    assert alone["regions"] > 0


def test_workers_that_join_later_are_on_the_runtime(cluster):
    assert [worker["regions"] > 0 for worker in cluster[1]["joined"]] == [True] * 3


def test_the_workers_of_a_host_share_its_budget(cluster):
    assert [worker["counts"] for worker in cluster[1]["shared"]] == [[max(1, BUDGET // 3)]] * 3


def test_a_given_count_wins(cluster):
    assert [worker["counts"] for worker in cluster[1]["given"]] == [[2]] * 3


def test_diff_points_out_the_worker_that_differs(cluster):
    folder, observed = cluster
    assert len(observed["records"]) == 3
    report = unspin("diff", folder / "records", check=False).stdout
    assert "OMP_WAIT_POLICY" in report
    assert observed["odd"].rpartition(":")[2] in report


def test_a_failure_on_the_workers_names_its_cause(cluster):
    assert "3 of 3 nodes gave no record" in cluster[1]["error"]
    assert "command not found: no-such-command" in cluster[1]["error"]
