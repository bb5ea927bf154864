import pytest

from tests.runtime.harness import Programs
from tests.runtime.plugins import Plugins


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    return Programs(tmp_path_factory.mktemp("programs"))


@pytest.fixture(scope="session")
def plugins(tmp_path_factory):
    return Plugins(tmp_path_factory.mktemp("plugins"))
