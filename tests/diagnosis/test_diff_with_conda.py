"""pip's PyTorch against a real conda-forge environment with MKL and LLVM's OpenMP."""

import pytest

from tests.packaging import test_conda
from tests.support.commands import PYTHON
from unspin.diagnosis import diff

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1200)]
conda_python = test_conda.python


def values_of(comparison):
    return {found.name: tuple(found.values.values()) for found in comparison.differences}


def test_the_installed_runtimes_come_first(conda_python):
    comparison = diff(PYTHON, conda_python)
    assert comparison.differences[0].name == "OpenMP runtime"
    assert values_of(comparison)["OpenMP runtime"][1] == "LLVM OpenMP"


def test_runs_show_the_runtimes_that_were_really_loaded(conda_python):
    with_torch = "import numpy, torch; torch.ones(300, 300) @ torch.ones(300, 300)"
    with_mkl = "import numpy; numpy.ones((300, 300)) @ numpy.ones((300, 300))"
    values = values_of(diff(run=[[PYTHON, "-c", with_torch], [conda_python, "-c", with_mkl]]))
    assert values["OpenMP runtime"] == ("GNU OpenMP", "LLVM OpenMP")
    assert values["BLAS"] == ("OpenBLAS", "MKL")
