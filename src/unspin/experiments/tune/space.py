"""The settings worth trying, given the pools that a command loads and the machine that it runs on."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from unspin.catalog import COUNT_VARIABLES, POOLS, VARIABLES, Pool
from unspin.experiments.trial.settings import Pairs, Settings, shrinking_variables, variables_in
from unspin.plan.config import OUR_RUNTIME, PROGRAM_RUNTIME, RIVAL_RUNTIMES
from unspin.plan.placement import useful_placements
from unspin.system.budget import Budget

_GNU = "gnu-openmp"
_WAIT_VARIABLES = tuple({name for pool in POOLS.values() for wait in pool.waits for name in wait})
_BINDING_VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES")
_LAYER = "MKL_THREADING_LAYER"
# What the libraries use where the plan does not shorten their idle spin.
STOCK_SPINS = {name: variable.stock_spin for name, variable in VARIABLES.items() if variable.stock_spin}


class Dimension(NamedTuple):
    name: str
    options: Callable[[Settings], list[Settings]]  # these settings, with each choice of this dimension


@dataclass(frozen=True)
class Space:
    budget: Budget
    pools: Sequence[str]
    runtimes: Sequence[str]  # those that are installed
    environ: Mapping[str, str] = field(default_factory=dict)
    params: Mapping[str, Sequence[str]] = field(default_factory=dict)
    copies: int = 1
    has_mkl_dispatcher: bool = False  # only libmkl_rt can change its threading layer

    @property
    def start(self) -> Settings:
        """What `unspin run` does by itself, without the user's variables, which would override every choice."""
        read = {variable.name for name in (*self.pools, _GNU) for variable in POOLS[name].variables}
        own = [name for name in variables_in(self.environ, "count", "wait", "binding") if name in read]
        own += [name for name in ("MKL_DYNAMIC", "UNSPIN_THREADS") if self.environ.get(name)]
        runtime = OUR_RUNTIME if _GNU in self.pools and OUR_RUNTIME in self.runtimes else PROGRAM_RUNTIME
        return Settings(runtime, params=first_params(self.params)).without([*own, *shrinking_variables(self.environ)])

    def dimensions(self) -> list[Dimension]:
        """In the order in which they tend to matter."""
        return [
            Dimension("threads and parameters", self._splits),
            Dimension("runtime", self._runtimes),
            Dimension("waiting", self._waits),
            *(Dimension(name, self._varying(name, map(str, self.counts()))) for name in self._pool_variables()),
            *self._library_dimensions(),
            Dimension("placement", self._placements),
        ]

    def counts(self, workers: int = 1) -> list[int]:
        threads = self.budget.threads
        ladder = {threads >> shift for shift in range(threads.bit_length())} | {1, threads * 3 // 4}
        if self.budget.limited_by in ("cores", "affinity") and self.budget.logical_cpus:
            ladder.add(self.budget.logical_cpus)
        fair_share = threads // (self.copies * workers)
        # Workers that each take far more than their share cannot win, and are slow to try.
        most = 2 * max(fair_share, 1) if workers > 1 else max(ladder)
        return sorted((count for count in {*ladder, fair_share} if 0 < count <= most), reverse=True)

    def _splits(self, base: Settings) -> list[Settings]:
        options = []
        for values in itertools.product(*self.params.values()):
            params = tuple(zip(self.params, values, strict=True))
            workers = max((int(value) for name, value in params if _counts_workers(name, value)), default=1)
            for count in self.counts(max(workers, 1)):
                is_default = count == self.budget.threads and workers <= 1
                options.append(replace(base, params=params, threads=None if is_default else count))
        return options

    def _is_parallel(self, base: Settings) -> bool:
        return (base.threads or self.budget.threads) > 1

    def _runtimes(self, base: Settings) -> list[Settings]:
        if _GNU not in self.pools:
            return []
        # With one thread a runtime has nothing to do, but another may win where this one lost at a higher count.
        parallel = base if self._is_parallel(base) else replace(base, threads=self._least_parallel_count())
        plain = _dropping(parallel, _WAIT_VARIABLES)
        unbound = _dropping(plain, _BINDING_VARIABLES)
        return [replace(unbound if name in RIVAL_RUNTIMES else plain, runtime=name) for name in self.runtimes]

    def _least_parallel_count(self) -> int | None:
        return min((count for count in self.counts() if 1 < count < self.budget.threads), default=None)

    def _waits(self, base: Settings) -> list[Settings]:
        if not self._is_parallel(base):
            return []
        plain = _dropping(base, _WAIT_VARIABLES)
        # Our runtime has its own way of waiting, so GNU's settings are tried on GNU's.
        gnu_waits = POOLS[_GNU].waits if _GNU in self.pools else ()
        options = [replace(plain, runtime=PROGRAM_RUNTIME).with_env(wait) for wait in gnu_waits]
        others = [pool for pool in POOLS.values() if pool.name in self.pools or pool.family == base.runtime]
        return options + list(
            {plain.with_env(wait): None for pool in others if pool.name != _GNU for wait in pool.waits}
        )

    @property
    def _loaded(self) -> list[Pool]:
        return [POOLS[name] for name in self.pools]

    def _pool_variables(self) -> list[str]:
        """The variables that size one pool apart from the rest."""
        sized = [pool.count_names for pool in self._loaded if pool.count_names and not pool.shares_openmp_pool]
        names = [names[0] for names in sized if len(sized) > 1 or "OMP_NUM_THREADS" not in names]
        return [name for name in dict.fromkeys(names) if name != "OMP_NUM_THREADS"]

    def _varying(self, name: str, choices: Iterable[str]) -> Callable[[Settings], list[Settings]]:
        values = list(choices)
        follows_openmp = any(
            pool.count_names[:1] == (name,) and "OMP_NUM_THREADS" in pool.count_names for pool in self._loaded
        )

        def options(base: Settings) -> list[Settings]:
            if name not in COUNT_VARIABLES and not self._is_parallel(base):
                return []
            implied = str((follows_openmp and base.threads) or self.budget.threads) if name in COUNT_VARIABLES else None
            plain = _dropping(base, [name]).without([name] if self.environ.get(name) else [])
            return [plain if value == implied else plain.with_env({name: value}) for value in values]

        return options

    def _library_dimensions(self) -> list[Dimension]:
        # An OpenMP runtime's spin is varied with its other ways of waiting.
        own = [variable for pool in self._loaded if not pool.waits for variable in pool.variables]
        choices = {variable.name: [variable.stock_spin] for variable in own if variable.stock_spin}
        choices |= {name: [value] for pool in self._loaded for name, value in pool.fixed_teams.items()}
        if self.has_mkl_dispatcher:
            present = self.environ.get(_LAYER, "INTEL").upper()
            choices[_LAYER] = [layer for layer in VARIABLES[_LAYER].saved_words if layer != present]
        return [Dimension(name, self._varying(name, values)) for name, values in choices.items()]

    def _placements(self, base: Settings) -> list[Settings]:
        # Every copy would be put on the same CPUs.
        if self.copies > 1 or not self._is_parallel(base):
            return []
        plain = _dropping(replace(base, placement=None), _BINDING_VARIABLES)
        options = [replace(plain, placement=name) for name in useful_placements(self.budget)]
        # The planner gives a rival runtime up where threads are bound.
        if base.runtime not in RIVAL_RUNTIMES and any(pool.kind == "openmp" for pool in self._loaded):
            bindings = (
                ("close", "spread") if (base.threads or self.budget.threads) < self.budget.threads else ("close",)
            )
            options += [plain.with_env({"OMP_PROC_BIND": bind, "OMP_PLACES": "cores"}) for bind in bindings]
        return options


def first_params(params: Mapping[str, Sequence[str]]) -> Pairs:
    return tuple((name, values[0]) for name, values in params.items())


def _counts_workers(name: str, value: str) -> bool:
    return value.isdecimal() and any(word in name.lower() for word in ("worker", "job", "proc", "rank"))


def _dropping(settings: Settings, names: Sequence[str]) -> Settings:
    return replace(settings, env=tuple(pair for pair in settings.env if pair[0] not in names))
