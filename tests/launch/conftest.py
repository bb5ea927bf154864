from pathlib import Path

import pytest

from tests.support.compiling import build

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="session")
def team(tmp_path_factory):
    return build(PROGRAMS / "team.c", tmp_path_factory.mktemp("team") / "team")


@pytest.fixture(scope="session")
def four_of_eight(tmp_path_factory):
    """Variables for a budget of 4 on what looks like a machine of 8 CPUs."""
    output = tmp_path_factory.mktemp("shim") / "eight_cpus.so"
    shim = build(PROGRAMS / "eight_cpus.c", output, "-shared", "-fPIC", "-ldl", openmp=False)
    return {"LD_PRELOAD": str(shim), "SLURM_CPUS_PER_TASK": "4"}
