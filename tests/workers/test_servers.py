import concurrent.futures
import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from tests.observe.support import running
from tests.support.cgroups import cpu_quota
from tests.support.commands import PYTHON, UNSPIN, clean_environment
from tests.support.waiting import wait_for
from tests.workers.support import PROGRAMS, each_has_one_of, is_pinned_to_one_core
from unspin.system import procfs


@contextlib.contextmanager
def serving(*arguments):
    """Yields the port of a server on loopback. {fd} in an argument is its socket."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = [word.format(fd=listener.fileno()) for word in arguments]
        server = subprocess.Popen(
            [UNSPIN, "run", "--quiet", "--pin", PYTHON, "-m", *words],
            env=clean_environment(PYTHONPATH=PROGRAMS, LOAD_ON_IMPORT=1),
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
        try:
            yield listener.getsockname()[1]
        finally:
            os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def ask(port):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request("GET", "/")
        return json.load(connection.getresponse())


def two_workers(port, but=None):
    seen, deadline = {}, time.monotonic() + 200
    with concurrent.futures.ThreadPoolExecutor(4) as clients:
        while len(seen) < 2:
            assert time.monotonic() < deadline, f"only {seen} answered"
            seen |= {answer["pid"]: answer for answer in clients.map(ask, [port] * 4) if answer["pid"] != but}
    return list(seen.values())


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """gunicorn keeps a control socket there."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))


GUNICORN = ("gunicorn", "--bind=fd://{fd}", "--workers=2", "--timeout=200", "report:wsgi")
UVICORN = ("uvicorn", "--fd={fd}", "--workers=2", "--lifespan=off", "--timeout-worker-healthcheck=200", "report:asgi")


@pytest.mark.parametrize("server", [(*GUNICORN, "--threads=2"), UVICORN], ids=["gunicorn", "uvicorn"])
def test_a_servers_workers_get_their_share_and_their_cores(server, cpus):
    with serving(*server) as port:
        workers = two_workers(port)
    assert [is_pinned_to_one_core(worker) for worker in workers] == [True] * 2
    assert each_has_one_of(cpus, workers)


def test_a_preloaded_model_serves_and_a_replacement_takes_the_free_cores(cpus):
    with serving(*GUNICORN, "--preload") as port:
        victim = max(two_workers(port), key=lambda worker: worker["cpus"])["pid"]
        os.kill(victim, signal.SIGKILL)
        wait_for(lambda: not procfs.stat(victim))  # or it might accept a request as it dies
        workers = two_workers(port, but=victim)
    assert [is_pinned_to_one_core(worker) for worker in workers] == [True] * 2
    assert each_has_one_of(cpus, workers)


def test_dirty_workers_divide_the_budget_among_themselves(eight_cpus, tmp_path):
    (tmp_path / "heavy.py").write_text("""import report
from gunicorn.dirty import DirtyApp
class Model(DirtyApp):
    def init(self):
        report.show(report.sizes()["blas"])""")
    flags = ("--workers=8", "--preload", "--dirty-app=heavy:Model", "--dirty-workers=2", "--dirty-timeout=200")
    command = (UNSPIN, "run", "--keep-openblas", PYTHON, "-m", "gunicorn", f"--bind=unix:{tmp_path}/http", *flags)
    env = {"PYTHONPATH": f"{PROGRAMS}:{tmp_path}", "LOAD_ON_IMPORT": 1, "LD_PRELOAD": eight_cpus}
    # Under tmp_path, the path of the dirty workers' socket would be too long.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as short,
        running(*command, "report:wsgi", env=env | {"TMPDIR": short}) as server,
    ):
        assert server.first_line == "[4]"


def test_a_worker_that_starts_after_a_resize_has_its_share_of_the_new_quota(eight_cpus, tmp_path):
    (tmp_path / "hooks.py").write_text(
        "import report\npost_worker_init = lambda _: report.show(report.sizes()['blas'])"
    )
    flags = ("--preload", "--timeout=200", f"--config={tmp_path}/hooks.py", f"--bind=unix:{tmp_path}/http")
    command = (UNSPIN, "run", "--keep-openblas", PYTHON, "-m", "gunicorn", *flags, "report:wsgi")
    env = {"PYTHONPATH": PROGRAMS, "LOAD_ON_IMPORT": 1, "LD_PRELOAD": eight_cpus}
    with cpu_quota(2) as limited, running(*limited, *command, env=env) as server:
        assert server.first_line == "[2]"
        (quota,) = (path for path in Path(limited[-1]).parent.iterdir() if path.name in ("cpu.max", "cpu.cfs_quota_us"))
        quota.write_text("600000")
        time.sleep(0.5)  # the life of a reading
        server.send_signal(signal.SIGTTIN)  # for a second worker
        assert server.stdout.readline() == "[3]\n"
