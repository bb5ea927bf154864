import pytest

from tests.support.commands import unspin

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def cluster(run_cluster):
    return run_cluster("on_ray")


def test_each_task_runs_on_the_runtime_with_its_own_cpus(cluster):
    tasks = cluster[1]["tasks"]
    assert [(task["counts"], task["regions"] > 0) for task in tasks] == [([1], True), ([2], True), ([1], True)]


@pytest.mark.parametrize("caller", ["actor", "own"])
def test_an_actors_cpus_and_the_users_own_count_are_followed(cluster, caller):
    assert cluster[1][caller]["counts"] == [2]
    assert cluster[1][caller]["regions"] > 0


def test_diff_points_out_the_node_that_differs(cluster):
    folder, observed = cluster
    assert len(observed["records"]) == 3
    report = unspin("diff", folder / "records", check=False).stdout
    assert "OMP_WAIT_POLICY" in report
    assert observed["odd"] in report
