import functools

import pytest

from tests.support.machines import preload_for


@pytest.fixture(scope="session")
def machine_of(tmp_path_factory):
    """Gives the variables that make this look like a machine of so many CPUs."""
    return functools.cache(lambda cpus: {"LD_PRELOAD": preload_for(cpus, tmp_path_factory.mktemp("shim"))})


@pytest.fixture
def half_of_eight(machine_of):
    return machine_of(8) | {"SLURM_CPUS_PER_TASK": 4}
