"""Wrappers that put their own sitecustomize first, or replace PYTHONPATH."""

import shutil
import sysconfig

import pytest

from tests.support.commands import PYTHON, UNSPIN, run, unspin
from tests.workers.support import PROGRAMS
from unspin.system.budget import read_budget

REPORT = "import os, sys; print('_unspin_site' in sys.modules, os.getenv('PYTHONPATH'))"
TRACED = """
import runpy, sys
from opentelemetry import trace
with trace.get_tracer("test").start_as_current_span("the pool's span"):
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_both_sitecustomizes_run_once_and_the_variable_stays_the_wrappers(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('theirs')")
    result = unspin("run", "-q", "env", f"PYTHONPATH={tmp_path}", PYTHON, "-c", REPORT)
    assert (result.stdout, result.stderr) == (f"theirs\nTrue {tmp_path}\n", "")


def test_a_wrapper_may_remove_the_variable():
    assert unspin("run", "env", "-u", "PYTHONPATH", PYTHON, "-c", REPORT).stdout == "True None\n"


def test_disabling_leaves_the_wrappers_path_alone():
    assert unspin("run", "env", "PYTHONPATH=x", "UNSPIN_DISABLE=1", PYTHON, "-c", REPORT).stdout == "False x\n"


def test_an_inner_unspin_can_still_take_the_plan_back():
    inner = (UNSPIN, "run", "-q", "printenv", "PYTHONPATH")
    assert unspin("run", "env", "PYTHONPATH=x", *inner).stdout == run(*inner, env={"PYTHONPATH": "x"}).stdout


@pytest.mark.heavy
@pytest.mark.parametrize("is_inside", [True, False], ids=["inside", "outside"])
def test_opentelemetry_traces_a_program_whose_workers_get_their_share(is_inside):
    wrapper = shutil.which("opentelemetry-instrument", path=sysconfig.get_path("scripts"))
    if not wrapper:
        pytest.skip("opentelemetry-distro is not installed")
    exporters = {"OTEL_TRACES_EXPORTER": "console", "OTEL_METRICS_EXPORTER": "none", "OTEL_LOGS_EXPORTER": "none"}
    launchers = (UNSPIN, "run", wrapper) if is_inside else (wrapper, UNSPIN, "run")
    allocation = {"SLURM_CPUS_PER_TASK": "2", "UNSPIN_KEEP_OPENBLAS": "1"}  # so that its count is the share
    said = run(*launchers, PYTHON, "-c", TRACED, PROGRAMS / "numpy_pool.py", "spawn", env=exporters | allocation).stdout
    assert f"{read_budget(environ=allocation).threads} 1 1" in said.splitlines()
    assert said.count('"name": "the pool\'s span"') == 1
