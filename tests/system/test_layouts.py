"""The Python for the memory that it shares with the C is written from the C's headers."""

import pytest

from tools.layouts import CHECKOUT, MODULES, module_for


@pytest.mark.parametrize("path", MODULES)
def test_a_layout_is_current(path):
    assert (CHECKOUT / path).read_text() == module_for(MODULES[path]), "run `make tables`"
