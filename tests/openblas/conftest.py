import functools

import pytest

from tests.openblas.builds import PROGRAMS
from tests.support.compiling import build


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    @functools.cache
    def program(name, *flags, compiler=None):
        output = tmp_path_factory.mktemp(name) / name
        return build(PROGRAMS / f"{name}.c", output, *flags, compiler=compiler, openmp=False)

    return program
