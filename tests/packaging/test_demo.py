import re

from tests.packaging.installs import CHECKOUT
from tests.support.commands import PYTHON, run


def test_the_demo_shows_three_ways_with_equal_results(tmp_path):
    result = run(PYTHON, CHECKOUT / "examples/demo.py", cwd=tmp_path, timeout=280)
    reports = result.stdout.split("$ unspin compare")[1:]
    assert len(reports) == 2
    for report in reports:
        assert "Results: identical" in report
        assert re.findall(r"^(stock|unspin run|one thread) +[\d.]+ s", report, re.M) == [
            "stock",
            "unspin run",
            "one thread",
        ]
