"""The C and the launcher read tables that are written from the catalog."""

from pathlib import Path

import pytest

from unspin.catalog.generate import tables

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.parametrize(("path", "text"), tables().items(), ids=tables())
def test_a_table_is_current(path, text):
    assert (CHECKOUT / path).read_text() == text, "run `make tables`"
