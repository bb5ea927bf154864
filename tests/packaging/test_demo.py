import re

import pytest

from tests.packaging.installs import CHECKOUT
from tests.support.commands import PYTHON, run, run_with_stats


def test_the_demo_shows_three_ways_with_equal_results(tmp_path):
    # Stock's threads can take minutes on a busy machine, and a printed figure settles in a few rounds.
    steady = {"env": {"OPENBLAS_NUM_THREADS": 1}, "cwd": tmp_path, "timeout": 280}
    result = run(PYTHON, CHECKOUT / "examples/demo.py", "--metric", r" (\d)\d*\.", "--check", r"\.\d+", **steady)
    reports = result.stdout.split("$ unspin compare")[1:]
    assert len(reports) == 2
    for report in reports:
        assert "Results: identical" in report
        assert re.findall(r"^(stock|unspin run|one thread) +\d", report, re.M) == ["stock", "unspin run", "one thread"]


@pytest.mark.parametrize(("example", "pools"), [("track_state.py", 2), ("solve_systems.py", 1)])
def test_unspin_cures_each_pool_of_an_example(example, pools):
    _, stats = run_with_stats(PYTHON, CHECKOUT / "examples" / example, flags=["--threads", "2"])
    assert [copy["cured"] for copy in stats["openblas"]] == [True] * pools
