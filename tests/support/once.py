"""What a run of the tests makes only once, although several processes share the run."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

from filelock import FileLock

# The run's first process owns the folder, and its workers inherit the name.
if "TESTS_STORE" not in os.environ:
    _owned = tempfile.TemporaryDirectory(prefix="unspin-tests-")
    os.environ["TESTS_STORE"] = _owned.name
STORE = Path(os.environ["TESTS_STORE"])


def one_at_a_time(name):
    return FileLock(STORE / f"{name}.lock")


def made_once(make, *recipe):
    """The folder that `make(folder)` has filled, now or for an earlier caller with the same recipe."""
    folder = STORE / hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]
    finished = folder.with_suffix(".finished")
    with one_at_a_time(folder.name):
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            finished.touch()
    return folder
