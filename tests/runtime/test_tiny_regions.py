"""The caller runs a tiny region's members itself only where that is known to be safe."""

import pytest

from tests.runtime.harness import ONE_CPU, assert_served, on_ours
from tests.support.commands import run

NAME = "configured/tiny_regions.cpp"


def outcome(program, what, **options):
    result, stats = on_ours(*ONE_CPU, program, what, **options)
    assert_served(stats)
    return result.stdout.strip(), stats


def test_caller_runs_every_member_of_a_tiny_region(programs):
    output, stats = outcome(programs[NAME], "nothing")
    assert output == "moved"
    assert stats["regions_run_by_caller"] > 0


def test_member_that_waits_for_a_later_one_is_rescued(programs):
    _, stats = outcome(programs[NAME], "waits")
    assert stats["rescues"] > 0


@pytest.mark.parametrize("what", ["unidentified", "caller-rounds-up", "worker-rounds-up"])
def test_members_keep_their_threads(programs, what):
    assert outcome(programs[NAME], what)[0] == "kept"


def test_stripped_file_identifies_no_site(programs, tmp_path):
    run("strip", "-o", tmp_path / "stripped", programs[NAME])
    assert outcome(tmp_path / "stripped", "nothing")[0] == "kept"
