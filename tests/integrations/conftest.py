import json
from pathlib import Path

import pytest

from tests.integrations.loopback import loopback_only
from tests.support.commands import PYTHON, run

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="session")
def run_cluster(tmp_path_factory):
    """Runs a program of PROGRAMS, and returns its folder and what it observed."""
    if not (isolated := loopback_only()):
        pytest.skip("cannot make a network namespace (this needs unshare and ip)")

    def run_program(name, *requirements):
        """The packages of `requirements` replace the installed ones."""
        folder = tmp_path_factory.mktemp(name)
        if requirements:
            run(PYTHON, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", folder / "lib", *requirements)
        variables = {"PYTHONPATH": f"{PROGRAMS}:{folder / 'lib'}", "HOME": folder}
        run(*isolated, PYTHON, PROGRAMS / f"{name}.py", cwd=folder, env=variables, timeout=280)
        return folder, json.loads((folder / "observed.json").read_text())

    return run_program
