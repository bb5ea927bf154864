import re

from tests.packaging.installs import CHECKOUT
from tests.support.commands import PYTHON, run


def test_the_demo_shows_both_runs_with_equal_results(tmp_path):
    result = run(PYTHON, CHECKOUT / "examples/demo.py", cwd=tmp_path, timeout=280)
    models, our_models, states, our_states = re.findall(r"\b[0-9a-f]{16}\b", result.stdout)
    assert (our_models, our_states) == (models, states)
    assert "adaptive OpenMP runtime, adaptive OpenBLAS waits" in result.stderr
