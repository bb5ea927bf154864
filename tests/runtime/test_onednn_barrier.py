"""oneDNN's generated barrier does not keep a region from folding, and no other generated code is touched."""

from pathlib import Path

import pytest

from tests.kmp.harness import needs_x86
from tests.runtime.harness import ONE_CPU, assert_served, on_ours, served
from tests.runtime.hazards import EXPECTING_GUESTS
from tests.support.compiling import build

pytestmark = needs_x86
NAME = "generated_barrier.c"


def test_a_whole_team_meets_on_the_caller_alone(programs):
    result, stats = on_ours(*ONE_CPU, programs[NAME], 4, env=EXPECTING_GUESTS)
    assert_served(stats)
    assert result.stdout == "replaced right\n"
    assert stats["regions_run_by_caller"] > 0


@pytest.mark.parametrize("group", [2, 4])
def test_it_holds_however_the_team_is_folded(programs, group):
    assert served(programs[NAME], group, env={"UNSPIN_FOLD_AT_RANDOM": 1}) == "replaced right\n"


def test_the_copies_inside_a_kernel_are_the_teams_barrier_too(tmp_path):
    program = build(Path(__file__).parent / "programs" / NAME, tmp_path / "inlined", "-DINLINED")
    result, stats = on_ours(*ONE_CPU, program, 4, env=EXPECTING_GUESTS)
    assert result.stdout == "replaced right\n"
    assert stats["regions_run_by_caller"] > 0
    for group in 2, 4:
        assert served(program, group, env={"UNSPIN_FOLD_AT_RANDOM": 1}) == "replaced right\n"


def test_code_that_differs_by_a_byte_is_left_alone(programs):
    assert served(programs[NAME], 4, "changed") == "kept right\n"
