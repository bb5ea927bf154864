"""The rules of conftest.py hold."""

from pathlib import Path

import pytest

from tests.support.commands import PYTHON, run
from tests.support.tiers import SAMPLES, SLOW, matches

ROOT = Path(__file__).parents[1]
PYTEST = (PYTHON, "-m", "pytest", "-q", "-p", "no:cacheprovider")
SKIPS = """
def test_in_the_body(): pytest.skip("no tool")
@pytest.mark.skipif(True, reason="no tool")
def test_by_a_mark(): pass
def test_excused(): pytest.skip("root is exempt from this limit")
@pytest.mark.xfail
def test_known_to_fail(): assert False
"""


@pytest.mark.parametrize(
    ("source", "ci", "summary"),
    [
        (SKIPS, "", "3 skipped, 1 xfailed in"),
        (SKIPS, "true", "1 failed, 1 skipped, 1 xfailed, 1 error in"),
        ("pytest.importorskip('no_such_module')", "true", "1 error in"),
    ],
    ids=["outside CI", "in CI", "a whole module in CI"],
)
def test_an_unexcused_skip_fails_in_ci(tmp_path, source, ci, summary):
    (tmp_path / "test_skips.py").write_text(f"import pytest\n{source}")
    env = {"CI": ci, "PYTHONPATH": ROOT, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
    result = run(*PYTEST, "-p", "tests.conftest", cwd=tmp_path, env=env, check=False)
    assert result.stdout.splitlines()[-1].startswith(summary), result.stdout
    assert bool(result.returncode) == bool(ci)


def test_the_tiers_hold_every_test_once_and_name_no_missing_one():
    def collected(*selection):
        lines = run(*PYTEST, "--collect-only", *selection, cwd=ROOT).stdout.splitlines()
        return [line for line in lines if line.startswith("tests/")]

    quick, heavy, everything = collected(), collected("-m", "heavy"), collected("-m", "")
    assert sorted(quick + heavy) == sorted(everything)
    assert [each for each in SLOW if not any(matches(test, each) for test in heavy)] == []
    assert [each for each in SAMPLES if not any(matches(test, each) for test in quick)] == []
