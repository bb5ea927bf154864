from pathlib import Path

import pytest

from tests.support.compiling import build

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable, name in (("XDG_CACHE_HOME", "cache"), ("TMPDIR", "scratch")):
        (tmp_path / name).mkdir()
        monkeypatch.setenv(variable, str(tmp_path / name))


@pytest.fixture(scope="session")
def split_work(tmp_path_factory):
    return build(PROGRAMS / "split_work.c", tmp_path_factory.mktemp("build") / "split_work")


@pytest.fixture(scope="session")
def harmonic_sum(tmp_path_factory):
    return build(PROGRAMS / "harmonic_sum.c", tmp_path_factory.mktemp("build") / "harmonic_sum")
