"""Builds small test programs."""

import hashlib
import os
import shutil
from pathlib import Path

import pytest

from tests.support.commands import run
from tests.support.once import made_once

_COMPILERS = {".c": "gcc", ".cpp": "g++", ".f90": "gfortran"}


def build(source, output, *flags, compiler=None, openmp=True):
    """Compiles one C, C++ or Fortran file, and skips the test where its compiler is missing.

    The same command on the same files runs only once, and each caller gets a copy of the result.
    """
    compiler = compiler or _COMPILERS[Path(source).suffix]
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    openmp_flags = ["-fopenmp"] if openmp else []
    command = [str(word) for word in (compiler, "-O2", "-pthread", *openmp_flags, source, *flags, "-lm")]
    files = [hashlib.sha256(Path(word).read_bytes()).digest() for word in command[1:] if os.path.isfile(word)]
    folder = made_once(lambda folder: run(*command, "-o", "output", cwd=folder), command, files)
    Path(output).unlink(missing_ok=True)
    return Path(shutil.copy(folder / "output", output))
