"""Environments from conda-forge."""

import shutil

import pytest

from tests.support.commands import run
from tests.support.once import made_once, one_at_a_time


def conda_environment(*packages):
    """The prefix of an environment that all tests of these packages share. Skips where micromamba is missing."""
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed")

    def create(folder):
        options = ("--yes", "--prefix", folder / "env", "--channel", "conda-forge")
        with one_at_a_time("micromamba"):  # all of them unpack into one cache
            run("micromamba", "create", *options, *packages, timeout=1000)

    return made_once(create, "conda", packages) / "env"
