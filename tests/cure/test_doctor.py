"""doctor measures ggml's spin, and says how its programs take a count."""

import pytest

from tests.cure.support import CPUS, on_cpus
from tests.observe.support import faults, observe, pool_of, running
from tests.rules.fixes import assert_fixes
from tests.rules.states import ENDLESS, has_computed, has_spun_in_a_crowd
from tests.support.commands import PYTHON

pytestmark = pytest.mark.heavy


def test_a_pool_that_exceeds_the_mask(graphs):
    record = observe(*on_cpus(1), graphs(), "disposable", 2, ENDLESS, until=has_computed)
    finding = faults(record)["threads-exceed-budget"]
    assert finding.summary.startswith("ggml runs 2 threads")
    assert "-t 1" in finding.fix
    assert "PARAMETER num_thread 1" in finding.fix
    assert "OMP_NUM_THREADS" not in finding.fix
    assert finding.cured_by_run
    assert pool_of(record.processes[-1], "ggml").spin_seconds > 0


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_a_pool_beside_other_load(graphs):
    busy = (*on_cpus(2), PYTHON, "-c", "print(flush=True)\nwhile True: pass")
    with running(*busy), running(*busy):
        found = faults(observe(*on_cpus(2), graphs(), "kept", 2, ENDLESS, until=has_spun_in_a_crowd))
        assert_fixes(found["crowded-ggml"], *on_cpus(2), graphs(), "kept", 2, 0.6)
    # The stand-in's steps are tiny, which shows too if its two threads often get to run at once.
    assert found.keys() - {"tiny-jobs"} == {"crowded-ggml"}
    assert "inside calls of libggml-cpu.so" in found["crowded-ggml"].evidence[0]
    assert "-t 1" in found["crowded-ggml"].fix
