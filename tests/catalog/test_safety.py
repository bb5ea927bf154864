"""What each entry says of forks and of concurrent callers, against the library itself."""

import signal

import pytest

from tests.catalog.work import python, work_on
from unspin.catalog import POOLS
from unspin.system.budget import read_budget

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(read_budget().threads < 2, reason="a pool needs two cores")]
NOT_INSTALLED = {"microsoft-openmp", "accelerate", "ggml", "julia"}
SAFETIES = {
    (pool.name, each.name if pool.layers else ""): each.safety
    for pool in POOLS.values()
    for each in pool.layers or [pool]
    if pool.name not in NOT_INSTALLED
}
CURED = [case for case, safety in SAFETIES.items() if safety.run_cures_fork or safety.run_cures_callers]
TRY_BOTH = """import outcomes
print(outcomes.after_fork(work, at_once={at_once}), flush=True)
print(outcomes.two_callers(work))"""


def outcomes(name, layer, folder, flags=None):
    # A cure has to hold whatever the pool is doing.
    result = python(work_on(name, layer, folder) + TRY_BOTH.format(at_once=flags is not None), flags, check=False)
    aborted = ["aborts"] if result.returncode == -signal.SIGABRT else []
    return [*result.stdout.split(), *aborted], result.stderr


@pytest.mark.parametrize(("name", "layer"), SAFETIES)
def test_a_pool_breaks_as_its_entry_says(name, layer, tmp_path):
    safety = SAFETIES[name, layer]
    seen, printed = outcomes(name, layer, tmp_path)
    assert seen == [safety.after_fork, safety.two_callers], printed
    assert safety.last_words in printed


@pytest.mark.parametrize(("name", "layer"), CURED)
def test_run_cures_what_the_entry_says(name, layer, tmp_path):
    seen, printed = outcomes(name, layer, tmp_path, flags=[])
    assert seen == ["survives", "works"], printed


def test_a_layer_is_known_by_its_file():
    numba, polars = POOLS["numba"], POOLS["polars"]
    assert numba.layer_of("/env/numba/np/ufunc/omppool.cpython-311-x86_64-linux-gnu.so").name == "omp"
    assert numba.safety_of(r"C:\env\numba\np\ufunc\workqueue.cp311-win_amd64.pyd").two_callers == "aborts"
    assert polars.safety_of("/env/polars/polars.abi3.so") is polars.safety
