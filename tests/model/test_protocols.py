"""Checks the sleep and wake protocols with the spin model checker, and that each model notices a broken protocol."""

import re
import shutil
from pathlib import Path

import pytest

from tests.support.commands import run

pytestmark = pytest.mark.skipif(not shutil.which("spin"), reason="spin is not installed")


def search_every_state(model, folder, *definitions):
    shutil.copytree(Path(__file__).parent, folder, dirs_exist_ok=True)
    run("spin", *definitions, "-a", model, cwd=folder)
    run("gcc", "-O1", "-w", "-DSAFETY", "pan.c", "-o", "pan", cwd=folder)
    report = run("./pan", "-m100000", cwd=folder, check=False, timeout=240).stdout
    return int(re.search(r"errors: (\d+)", report)[1]), report


@pytest.mark.parametrize("model", ["bell.pml", "tree.pml", "fold.pml", "door.pml"])
def test_no_wake_up_is_lost(model, tmp_path):
    errors, report = search_every_state(model, tmp_path)
    assert errors == 0, report
    assert "too small" not in report
    assert "Search not completed" not in report


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        ("bell.pml", "WITHOUT_WAITERS_FENCE"),
        ("bell.pml", "WITHOUT_RINGERS_FENCE"),
        ("tree.pml", "WITHOUT_RINGING_MEMBER_1"),
        ("fold.pml", "WITHOUT_APPOINTING_A_WATCHER"),
        ("fold.pml", "WITHOUT_LOOKING_AGAIN_AT_A_TAKEN_MEMBER"),
        ("fold.pml", "WITHOUT_LOOKING_AFTER_RESIGNING"),
        ("fold.pml", "WITHOUT_RESCUING_ON_LEAVING"),
        ("door.pml", "WITHOUT_WAKING_THE_FORK"),
        ("door.pml", "WITHOUT_PASSING_A_STUCK_FORK"),
    ],
)
def test_a_broken_protocol_is_caught(model, fault, tmp_path):
    errors, report = search_every_state(model, tmp_path, f"-D{fault}")
    assert errors == 1
    assert "invalid end state (at depth" in report
