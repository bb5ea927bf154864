import re

from tests.packaging.installs import CHECKOUT
from tests.support.commands import PYTHON, run


def test_the_demo_shows_both_runs_with_equal_results(tmp_path):
    result = run(PYTHON, CHECKOUT / "examples/demo.py", cwd=tmp_path, timeout=280)
    stock, ours = re.findall(r"\b[0-9a-f]{16}\b", result.stdout)
    assert stock == ours
    assert "adaptive OpenMP runtime" in result.stderr
