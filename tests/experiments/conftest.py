import time
from pathlib import Path

import pytest

from tests.experiments import scripted_clock
from tests.support.compiling import build

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable, name in (("XDG_CACHE_HOME", "cache"), ("TMPDIR", "scratch")):
        (tmp_path / name).mkdir()
        monkeypatch.setenv(variable, str(tmp_path / name))


@pytest.fixture
def on_scripted_clock(monkeypatch):
    """For an experiment inside the test's own process."""
    scripted_clock.install(monkeypatch.setattr)


@pytest.fixture
def fixed_time_of_day(monkeypatch):
    """A time in a log is no result if it is the present one, which those in the tests' logs must never be by chance."""
    now = time.mktime((2025, 3, 4, 15, 30, 20, 0, 0, -1))
    monkeypatch.setattr(time, "time", lambda: now)


@pytest.fixture(scope="session")
def split_work(tmp_path_factory):
    return build(PROGRAMS / "split_work.c", tmp_path_factory.mktemp("build") / "split_work")


@pytest.fixture(scope="session")
def harmonic_sum(tmp_path_factory):
    return build(PROGRAMS / "harmonic_sum.c", tmp_path_factory.mktemp("build") / "harmonic_sum")
