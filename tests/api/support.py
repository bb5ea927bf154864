import textwrap

import pytest

from tests.support.commands import PYTHON, run
from unspin.system.budget import read_budget

needs_two_cores = pytest.mark.skipif(read_budget().threads < 2, reason="one thread must differ from the default")
WITHOUT_LIBRARY = "import unspin.native; unspin.native.library_path = lambda *_: None\n"


def python(code, first="", before=(), **options):
    """Runs code in an interpreter of its own, since the API changes its process for good."""
    return run(*before, PYTHON, "-c", f"{first}import unspin\n{textwrap.dedent(code)}", **options)
