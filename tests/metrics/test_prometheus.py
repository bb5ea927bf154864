"""The collector, under gunicorn's several workers."""

import contextlib
import http.client
import os
import signal
import socket

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.metrics.support import PROGRAMS, started
from tests.support.commands import PYTHON, run
from tests.support.waiting import wait_for


class Service:
    def __init__(self, master, port):
        self.master, self.port = psutil.Process(master), port
        self.earlier = {}

    def get(self, path):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request("GET", path)
            return connection.getresponse().read().decode()

    def regions(self):
        """By labels. Every scrape checks that no counter has gone back."""
        samples = [each for family in text_string_to_metric_families(self.get("/metrics")) for each in family.samples]
        now = {(each.name, *each.labels.values()): each.value for each in samples if each.name.endswith("_total")}
        assert {key: (self.earlier[key], now[key]) for key in now if now[key] < self.earlier.get(key, 0)} == {}
        self.earlier |= now
        return {key[1:]: value for key, value in now.items() if key[0] == "unspin_regions_total"}

    def reaches(self, total):
        wait_for(lambda: sum(self.regions().values()) >= total)
        assert [sum(self.regions().values()) for _ in range(4)] == [total] * 4

    def end(self, pid, number):
        os.kill(pid, number)
        wait_for(lambda: not psutil.pid_exists(pid))


@contextlib.contextmanager
def serving(home, *flags, **env):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = (PYTHON, "-m", "gunicorn", f"--bind=fd://{listener.fileno()}", "--workers=2", "--timeout=200")
        # That socket's thread would have to stop in time for each fork.
        flags += ("--no-control-socket",)
        env |= {"PYTHONPATH": PROGRAMS, "HOME": home}
        with started(*command, *flags, "service:wsgi", env=env, pass_fds=[listener.fileno()]) as master:
            yield Service(master.pid, listener.getsockname()[1])


@pytest.mark.heavy
@pytest.mark.parametrize("preload", [False, True], ids=["plain", "preload"])
def test_totals_are_exact_while_workers_are_replaced(tmp_path, preload):
    for_each_worker = 0 if preload else 1000
    with serving(tmp_path, *["--preload"] * preload, PROMETHEUS_MULTIPROC_DIR=tmp_path) as service:
        service.reaches(total := 1000 + for_each_worker)
        for _ in range(5):
            worker = int(service.get("/work"))
        service.reaches(total := total + 50)
        service.end(worker, signal.SIGKILL)
        service.reaches(total := total + for_each_worker)
        # No scrape sees these ten before their worker ends.
        service.end(int(service.get("/work")), signal.SIGTERM)
        service.reaches(total + 10 + for_each_worker)
        assert list(service.regions()) == [()]


@pytest.mark.heavy
def test_without_a_folder_each_process_has_its_own_series(tmp_path):
    with serving(tmp_path) as service:
        service.reaches(2000)
        worker = service.get("/work")
        assert sorted(service.regions().values()) == [0, 1000, 1010]
        assert service.regions()[(worker,)] == 1010


def test_a_missing_folder_or_package_is_named(tmp_path):
    code = "from unspin.integrations.prometheus import UnspinCollector; UnspinCollector()"
    result = run(PYTHON, "-c", code, env={"PROMETHEUS_MULTIPROC_DIR": tmp_path / "none"}, check=False)
    assert f"{tmp_path}/none, which is not a folder" in result.stderr
    result = run(PYTHON, "-c", f"import sys; sys.modules['prometheus_client'] = None; {code}", check=False)
    assert "unspin[prometheus]" in result.stderr
