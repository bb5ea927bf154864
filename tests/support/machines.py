"""Makes this machine look like a larger one, so that budgets and shares can differ from 1."""

import os
from pathlib import Path

from tests.support.compiling import build

# A share that no pool exceeds, as a worker has under --workers.
ONE_THREAD = {"UNSPIN_SHARE": f"1@{os.uname().nodename}"}


def preload_for(cpus, folder):
    """A library that tells whatever preloads it of so many CPUs."""
    flags = (f"-DCPUS={cpus}", "-shared", "-fPIC", "-ldl")
    return build(Path(__file__).with_name("cpus.c"), folder / "cpus.so", *flags, openmp=False)
