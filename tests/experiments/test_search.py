import math
import random

import pytest

from unspin.experiments.results.model import Judgement
from unspin.experiments.trial.settings import Settings
from unspin.experiments.tune.search import Measurement, Search
from unspin.experiments.tune.space import Space, first_params
from unspin.plan.config_editing import write_config
from unspin.plan.config_reading import read_config
from unspin.plan.planner import wanted_runtime
from unspin.system.budget import Budget
from unspin.system.topology import NumaNode

WORKSTATION = Budget(
    16,
    "cores",
    logical_cpus=32,
    physical_cores=16,
    affinity=tuple(range(32)),
    cores=tuple((core, core + 16) for core in range(16)),
    numa_nodes=tuple(NumaNode(node, tuple(cpu for cpu in range(32) if cpu % 16 // 8 == node)) for node in (0, 1)),
)
RUNTIMES = ("unspin", "program", "intel")
PYTORCH = Space(WORKSTATION, ["gnu-openmp", "openblas", "pytorch"], RUNTIMES)


class FakeExecutor:
    """A machine with jitter, occasional stalls and a speed that wanders."""

    def __init__(self, seconds_of, seed, noise=0.05, is_wrong=lambda settings, stage: False, time_limit=math.inf):
        self._seconds_of, self._noise, self._is_wrong = seconds_of, noise, is_wrong
        self._random = random.Random(seed)
        self._drift = 0.0
        self.left = time_limit
        self.runs = []

    def measure(self, settings, stage, to_beat):
        self.runs.append(settings)
        self._drift += self._random.gauss(0, self._noise / 5)
        stall = 6 * self._noise * (self._random.random() < 0.05)
        cost = math.log(self._seconds_of(settings)) + self._drift + stall + self._random.gauss(0, self._noise)
        self.left -= math.exp(cost)
        is_wrong = self._is_wrong(settings, stage)
        return Measurement(cost, math.exp(cost), Judgement("wrong" if is_wrong else "identical"), is_wrong)

    def seconds_left(self):
        return self.left

    def expect(self, runs):
        pass


def search_with(executor, space=PYTORCH):
    search = Search(executor, Settings(params=first_params(space.params)))
    search.run(space.start, space.dimensions())
    return search


def best_at_four(settings):
    return 1 + 0.3 * abs(math.log2((settings.threads or 16) / 4)) + 0.5 * (settings.runtime != "intel")


@pytest.mark.parametrize("noise", [0.02, 0.1, 0.3])
def test_where_nothing_matters_a_gain_is_claimed_in_at_most_one_try_of_twenty(noise):
    searches = [search_with(FakeExecutor(lambda _: 1, seed, noise)) for seed in range(200)]
    assert sum(search.confirmation is not None for search in searches) > 40
    assert sum(search.winner != search.incumbent for search in searches) <= 10


def test_the_best_is_found_in_few_runs_and_its_interval_holds_the_true_gain():
    found = covered = 0
    for seed in range(40):
        executor = FakeExecutor(best_at_four, seed, noise=0.03)
        search = search_with(executor)
        true_gain = math.log(best_at_four(search.incumbent) / best_at_four(search.winner))
        found += best_at_four(search.winner) == 1
        covered += search.confirmation.pairing.interval.low < true_gain < search.confirmation.pairing.interval.high
        assert len(executor.runs) < 70
    assert found >= 38
    assert covered >= 38


def test_a_clear_loser_is_run_once():
    executor = FakeExecutor(lambda settings: 9 if settings.threads == 1 else 1, seed=0)
    search_with(executor)
    assert sum(settings.threads == 1 for settings in executor.runs) == 1


@pytest.mark.parametrize("wrong_in", ["screen", "confirm"])
def test_a_faster_wrong_candidate_never_wins(wrong_in):
    def seconds(settings):
        return {1: 0.2, 2: 0.5}.get(settings.threads, 1)

    def is_wrong(settings, stage):
        return settings.threads == 1 and stage.startswith(wrong_in)

    search = search_with(FakeExecutor(seconds, 0, 0.01, is_wrong), Space(WORKSTATION, [], RUNTIMES))
    assert search.winner.threads == 2


def test_the_best_split_of_workers_and_threads_is_found():
    def seconds(settings):
        workers, threads = int(dict(settings.params)["workers"]), settings.threads or 16
        return max(1, workers * threads / 16) ** 2 / (min(workers, 4) * threads**0.6)

    space = Space(WORKSTATION, ["gnu-openmp"], RUNTIMES, params={"workers": ["1", "2", "4", "8"]})
    winner = search_with(FakeExecutor(seconds, 0, 0.02), space).winner
    assert (winner.params, winner.threads) == ((("workers", "4"),), 4)


def test_a_time_limit_leaves_time_to_confirm():
    executor = FakeExecutor(best_at_four, 0, 0.01, time_limit=35)
    search = search_with(executor)
    assert search.was_cut_short
    assert search.winner != search.incumbent
    assert executor.left >= 0


def options_of(space):
    return [option for dimension in space.dimensions() for option in dimension.options(space.start)]


def test_only_the_pools_in_use_are_tuned():
    def variables(*pools, **more):
        return {name for option in options_of(Space(WORKSTATION, pools, RUNTIMES, **more)) for name, _ in option.env}

    assert variables() == set()
    assert variables("openblas") == {"OPENBLAS_THREAD_TIMEOUT"}
    assert "NUMBA_NUM_THREADS" in variables("numba")
    wanted = {"MKL_NUM_THREADS", "MKL_DYNAMIC", "MKL_THREADING_LAYER", "KMP_BLOCKTIME", "OMP_PROC_BIND"}
    assert variables("mkl", "intel-openmp", has_mkl_dispatcher=True) >= wanted
    assert {option.placement for option in options_of(PYTORCH)} == {None, "cores", "siblings", "numa"}


def test_no_two_choices_make_a_candidate_whose_runtime_would_be_given_up():
    leads = options_of(PYTORCH)
    options = [option for lead in leads for dimension in PYTORCH.dimensions() for option in dimension.options(lead)]
    assert {option.runtime for option in options if "OMP_PROC_BIND" in dict(option.env)} == {"unspin", "program"}
    assert all(wanted_runtime(option.config(), {}) == option.runtime for option in options)


def test_every_candidate_can_be_saved_and_none_keeps_dynamic_teams():
    pools = ["gnu-openmp", "intel-openmp", "mkl", "openblas", "numba", "tensorflow", "polars", "numexpr", "opencv"]
    space = Space(WORKSTATION, pools, RUNTIMES, {"OMP_DYNAMIC": "true"}, has_mkl_dispatcher=True)
    for option in options_of(space):
        write_config(option.config())
        assert read_config("unspin.toml")[:5] == option.config()[:5]
        assert "OMP_DYNAMIC" in option.unset
