"""Real libraries give the same bits on our runtime as on their own. One process covers many operations."""

from pathlib import Path

import pytest

from tests.runtime.harness import (
    PROGRAMS,
    assert_same_outcome,
    assert_served,
    compare,
    folded,
    folded_like_stock,
    on_ours,
    on_stock,
    served_like_stock,
)
from tests.runtime.hazards import MODES, check_case
from tests.support.commands import PYTHON
from tests.support.compiling import build

SCRIPTS = Path(__file__).parent / "programs"
TWO = {"OMP_NUM_THREADS": 2}


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    """A library that says how large its team was."""
    return build(PROGRAMS / "loading/plugin.c", tmp_path_factory.mktemp("probe") / "probe.so", "-shared", "-fPIC")


def results(output):
    return dict(line.split(": ") for line in output.splitlines())


def test_pytorch():
    command = PYTHON, SCRIPTS / "pytorch.py"
    expected = on_stock(*command, env=TWO)
    result, stats = on_ours(*command, env=TWO)
    assert_same_outcome(result, expected)
    assert_served(stats)
    assert stats["regions_run_by_caller"] > 0
    digests = results(folded(*command, env=TWO, expected=expected))
    # The digests would show a team of the wrong size.
    assert digests["reductions on 2"] != digests["reductions on 3"]


def test_scikit_learn_xgboost_lightgbm_and_faiss():
    assert "faiss argsort" in results(folded_like_stock(PYTHON, SCRIPTS / "classical.py", env=TWO))


def test_numpy_without_any_openmp_runtime():
    output, stats = compare(PYTHON, SCRIPTS / "numpy_alone.py")
    assert output.endswith("['blas']\n")
    assert stats["regions"] == stats["passed_through"] == stats["threads_created"] == 0


def test_numba_keeps_its_per_thread_random_streams():
    environment = {"NUMBA_THREADING_LAYER": "omp", "NUMBA_NUM_THREADS": 4}
    assert folded_like_stock(PYTHON, SCRIPTS / "numba_threads.py", env=environment).endswith("omp\n")


@pytest.mark.parametrize("order", ["torch xgboost sklearn", "sklearn lightgbm xgboost", "lightgbm xgboost faiss torch"])
def test_threadpoolctl_limits_hold_in_any_import_order(probe, order):
    seen = results(served_like_stock(PYTHON, SCRIPTS / "limits.py", probe, *order.split(), env=TWO))
    assert len(seen["copies"].split()) > 1
    assert (seen["all limited"], seen["restored"]) == ("1 1", "2 2")


def test_children_forked_after_the_pools_were_used():
    lines = folded(PYTHON, SCRIPTS / "forks.py", env=TWO).splitlines()
    assert lines == [lines[0]] * 4
    assert lines[0].startswith("sum 2000000.0: ")


def test_regions_with_the_gil_held_never_wait_for_the_loader(probe):
    assert folded_like_stock(PYTHON, SCRIPTS / "interpreter_lock.py", probe, env=TWO) == "{2}\n"


@pytest.mark.parametrize("mode", MODES)
def test_members_of_a_folded_team_run_python(tmp_path, mode):
    library = build(SCRIPTS / "callbacks.c", tmp_path / "callbacks.so", "-shared", "-fPIC")
    check_case(PYTHON, SCRIPTS / "python_members.py", library, mode=mode)
