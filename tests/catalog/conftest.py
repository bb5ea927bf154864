import functools

import pytest

from tests.catalog.work import PROGRAMS
from tests.support.compiling import build


@pytest.fixture(scope="session")
def machine_of(tmp_path_factory):
    """Gives the variables that make this look like a machine of so many CPUs."""

    @functools.cache
    def variables(cpus):
        output = tmp_path_factory.mktemp("shim") / "cpus.so"
        flags = (f"-DCPUS={cpus}", "-shared", "-fPIC", "-ldl")
        return {"LD_PRELOAD": build(PROGRAMS / "cpus.c", output, *flags, openmp=False)}

    return variables


@pytest.fixture
def half_of_eight(machine_of):
    return machine_of(8) | {"SLURM_CPUS_PER_TASK": 4}
