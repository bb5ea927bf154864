"""What Docker's own client and Compose make of `unspin env`. A stand-in for the daemon takes the request."""

import http.server
import json
import socketserver
import tempfile
import threading

import pytest

from tests.support.commands import run, unspin
from tests.support.conda import conda_environment

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1200)]

BARE = {"OMP_PLACES": "{0,1},{2:3}", "KMP_AFFINITY": "granularity=fine,proclist=[0-3],explicit"}
QUOTED = {"GOMP_CPU_AFFINITY": "0-3 8", "OMP_SCHEDULE": '$(date) `date` $HOME #"', "MKL_CBWR": "it's \\n \"\\"}


class Daemon(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        self.end_headers()

    def do_POST(self):
        self.server.created = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(201)
        self.end_headers()
        self.wfile.write(b'{"Id": "0"}')

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def tools():
    return conda_environment("docker-cli", "docker-compose") / "bin"


@pytest.fixture
def daemon():
    # A socket's path has to be short.
    with tempfile.TemporaryDirectory() as folder, socketserver.UnixStreamServer(f"{folder}/socket", Daemon) as server:
        server.variables = {"DOCKER_HOST": f"unix://{folder}/socket", "DOCKER_CONFIG": folder, "DOCKER_CONTEXT": ""}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("name", "values"), [("dotenv", BARE), ("env-file", BARE | QUOTED)])
def test_docker_gets_the_values(tools, daemon, tmp_path, name, values):
    result = unspin("env", "--format", name, "--threads", "1", env=values)
    (tmp_path / "saved").write_text(result.stdout)
    run(tools / "docker", "create", "--pull=never", "--env-file", tmp_path / "saved", "image", env=daemon.variables)
    assert {f"{name}={value}" for name, value in values.items()} <= {*daemon.created["Env"]}
    assert result.stderr == ""


def test_compose_gets_the_values(tools, daemon, tmp_path):
    (tmp_path / "saved").write_text(unspin("env", "--format", "dotenv", env=BARE | QUOTED).stdout)
    (tmp_path / "compose.yaml").write_text("services: {job: {image: image, env_file: saved}}")
    printed = run(tools / "docker-compose", "config", "--format", "json", cwd=tmp_path, env=daemon.variables).stdout
    # It prints a file that it could read again, so each dollar is doubled.
    environment = json.loads(printed.replace("$$", "$"))["services"]["job"]["environment"]
    assert (BARE | QUOTED).items() <= environment.items()
