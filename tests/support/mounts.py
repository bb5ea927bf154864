"""A mount namespace of the test's own."""

import pytest

from tests.support.commands import run


def with_mounts(mounts):
    """The words to put before a command to give it, and nobody else, these mounts."""
    prefix = ("unshare", "--mount", "sh", "-c", f'{mounts} && exec "$@"', "sh")
    if run(*prefix, "true", check=False).returncode:
        pytest.skip("cannot make a mount namespace")
    return prefix
