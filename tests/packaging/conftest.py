import pytest

from tests.launch.conftest import team  # noqa: F401 (a fixture)
from tests.packaging.installs import build_wheel, copy_sources, install
from tests.support.commands import PYTHON, run


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    return copy_sources(tmp_path_factory.mktemp("sources"))


@pytest.fixture(scope="session")
def wheel(sources, tmp_path_factory):
    """Built from the sdist, as a release is, so that a file missing from either shows."""
    folder = tmp_path_factory.mktemp("dist")
    run(PYTHON, "-m", "build", "--sdist", "--no-isolation", "--skip-dependency-check", "--outdir", folder, sources)
    (sdist,) = folder.glob("*.tar.gz")
    return build_wheel(sdist, folder)


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("installed"))
