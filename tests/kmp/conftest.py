import pytest

from tests.kmp.harness import clang_programs


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    return clang_programs(tmp_path_factory.mktemp("clang"))
