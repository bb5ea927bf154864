import pytest

from tests.kmp.harness import clang_programs
from tests.runtime.conftest import plugins  # noqa: F401 (a fixture)


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    return clang_programs(tmp_path_factory.mktemp("clang"))
