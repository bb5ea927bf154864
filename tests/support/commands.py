"""Runs programs as a user would, in an environment free of this machine's threading settings."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

UNSPIN = str(Path(sysconfig.get_path("scripts")) / "unspin")
PYTHON = sys.executable
_THREADING_PREFIXES = (
    *("OMP_", "GOMP_", "KMP_", "MKL_", "UNSPIN_", "OPENBLAS_NUM", "OPENBLAS_THREAD"),
    *("SLURM_", "NSLOTS", "PE_HOSTFILE", "LSB_", "PBS_", "PARALLEL", "PYTEST_XDIST_", "TESTS_STORE"),
)


def clean_environment(**extra):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_THREADING_PREFIXES)}
    return kept | {name: str(value) for name, value in extra.items()}


def run(*command, env=None, timeout=120, check=True, input=None, **options):
    """Runs a command to its end. `env` adds variables. On a timeout its whole process group is killed."""
    with subprocess.Popen(
        [str(part) for part in command],
        env=clean_environment(**(env or {})),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
        **options,
    ) as process:
        try:
            stdout, stderr = process.communicate(input, timeout)
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    assert not check or process.returncode == 0, f"{command} exited {process.returncode}:\n{stdout}\n{stderr}"
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def unspin(*arguments, **options):
    return run(UNSPIN, *arguments, **options)


def run_with_stats(*command, flags=(), **options):
    """Runs a command on our runtime, and returns its result with the counters that show what the runtime did."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "stats.json"
        result = unspin("run", "--quiet", "--stats", path, *flags, "--", *command, **options)
        return result, json.loads(path.read_text())
