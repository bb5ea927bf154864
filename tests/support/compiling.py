"""Builds small test programs."""

import shutil
from pathlib import Path

import pytest

from tests.support.commands import run

_COMPILERS = {".c": "gcc", ".cpp": "g++", ".f90": "gfortran"}


def build(source, output, *flags, compiler=None, openmp=True):
    """Compiles one C, C++ or Fortran file, and skips the test where its compiler is missing."""
    compiler = compiler or _COMPILERS[Path(source).suffix]
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    openmp_flags = ["-fopenmp"] if openmp else []
    run(compiler, "-O2", "-pthread", *openmp_flags, source, "-o", output, *flags, "-lm", cwd=Path(output).parent)
    return Path(output)
