from pathlib import Path

import pytest

from tests.support.compiling import build
from tests.support.machines import preload_for

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="session")
def team(tmp_path_factory):
    return build(PROGRAMS / "team.c", tmp_path_factory.mktemp("team") / "team")


@pytest.fixture(scope="session")
def four_of_eight(tmp_path_factory):
    """Variables for a budget of 4 on what looks like a machine of 8 CPUs."""
    shim = preload_for(8, tmp_path_factory.mktemp("shim"))
    return {"LD_PRELOAD": str(shim), "SLURM_CPUS_PER_TASK": "4"}
