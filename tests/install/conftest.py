import pytest

from tests.install.environments import make_environment
from tests.launch.conftest import team  # noqa: F401 (a fixture)
from tests.support.commands import unspin


@pytest.fixture(scope="session")
def python(tmp_path_factory):
    """Of an environment that has the numerical libraries but not the package, and where unspin is on."""
    python = make_environment(tmp_path_factory.mktemp("on"))
    unspin("install", "--python", python)
    return python
