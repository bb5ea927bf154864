import pytest

from tests.install.conftest import python  # noqa: F401 (a fixture)
from tests.metrics.support import PROGRAMS
from tests.support.compiling import build


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    return build(PROGRAMS / "regions.c", tmp_path_factory.mktemp("regions") / "libregions.so", "-shared", "-fPIC")


@pytest.fixture(autouse=True)
def library_variable(library, monkeypatch):
    monkeypatch.setenv("REGIONS_LIBRARY", str(library))
