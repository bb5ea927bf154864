"""Scratch environments, and what their Pythons report."""

import json
import os
import shutil
import stat
import sysconfig
from pathlib import Path

import numpy

from tests.support.commands import PYTHON, run, unspin
from unspin.launch.counters import read_counts, shared_counters

PRINT_IS_LOADED = "import ctypes; print('libunspin.so' in open('/proc/self/maps').read())"


def site_packages(python):
    (folder,) = python.parents[1].glob("lib/python3.*/site-packages")
    return folder


def make_environment(folder, libraries=True):
    run(PYTHON, "-m", "venv", "--without-pip", folder)
    python = folder / "bin/python"
    if libraries:
        for entry in Path(numpy.__file__).parents[1].iterdir():
            if "unspin" not in entry.name and entry.suffix not in (".pth", ".start") and entry.name != "__pycache__":
                (site_packages(python) / entry.name).symlink_to(entry)
    return python


def python_without_environment(prefix):
    """A private installation of Python that no distribution manages, as in the official images."""
    library = Path(sysconfig.get_path("stdlib"))
    (private := prefix / library.parent.name / library.name).mkdir(parents=True)
    for entry in library.iterdir():
        if entry.name not in ("site-packages", "EXTERNALLY-MANAGED"):
            (private / entry.name).symlink_to(entry)
    (prefix / "bin").mkdir()
    python = Path(shutil.copy(PYTHON, prefix / "bin/python"))
    packages = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").stdout.strip())
    assert packages.is_relative_to(prefix)
    packages.mkdir(parents=True)
    return python


def snapshot(folder):
    """Each path's mode, with its bytes or the target of its link."""
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *files)):
            mode = path.lstat().st_mode
            found[path] = mode, os.readlink(path) if stat.S_ISLNK(mode) else stat.S_ISREG(mode) and path.read_bytes()
    return found


def counted(*command, env=None, **options):
    """A command's result, with what the runtime did in it. No launcher takes part."""
    with shared_counters() as (address, memory):
        return run(*command, env={"UNSPIN_STATS": address, **(env or {})}, **options), read_counts(memory)


def status(python, **options):
    result = unspin("status", "--python", python, "--format", "json", check=False, **options)
    answer = json.loads(result.stdout)
    assert result.returncode == (0 if answer["on"] else 1)
    return answer
