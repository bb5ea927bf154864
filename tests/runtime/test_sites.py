"""What a site learns from its rescues."""

from pathlib import Path

import pytest

from tests.runtime.harness import PROGRAMS
from tests.support.commands import run
from tests.support.compiling import build

NATIVE = Path(__file__).parents[2] / "native"


@pytest.fixture(scope="module")
def after(tmp_path_factory):
    flags = ("-D_GNU_SOURCE", f"-I{NATIVE}", NATIVE / "fold/sites.c")
    program = build(PROGRAMS / "scripted_rescues.c", tmp_path_factory.mktemp("sites") / "sites", *flags, openmp=False)
    return lambda *phases: [tuple(map(int, line.split())) for line in run(program, *phases).stdout.splitlines()]


def test_an_early_rescue_leaves_the_site_unfolded_for_growing_spells(after):
    assert after(0, 3) == [(0, 64), (0, 256)]


def test_a_long_phase_among_many_short_ones_is_given_more_time_but_not_for_ever(after):
    assert after(*[700] * 5) == [(1, 0), (2, 0), (3, 0), (0, 64), (0, 256)]
