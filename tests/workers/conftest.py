import os

import pytest

from tests.support.compiling import build
from tests.support.machines import preload_for
from tests.support.once import one_at_a_time
from tests.workers.support import PROGRAMS
from unspin.system.budget import read_budget


@pytest.fixture(autouse=True)
def cpus():
    """Runs each test on two cores, whatever the machine has, and gives their CPUs."""
    budget = read_budget()
    if budget.threads < 2:
        pytest.skip("sharing needs a budget of two cores")
    chosen = [core[0] for core in budget.cores[:2]] or list(budget.affinity[:2])
    os.sched_setaffinity(0, chosen)
    yield chosen
    os.sched_setaffinity(0, budget.affinity)


@pytest.fixture
def free_places():
    """Pinned workers that have no number take places that all of a user's processes share."""
    with one_at_a_time("places"):
        yield


@pytest.fixture(scope="session")
def rank(tmp_path_factory):
    return build(PROGRAMS / "rank.c", tmp_path_factory.mktemp("rank") / "rank", "-ldl")


@pytest.fixture(scope="session")
def eight_cpus(tmp_path_factory):
    return preload_for(8, tmp_path_factory.mktemp("shim"))
