"""Turns the search's standings into the candidates of a report."""

import math

from unspin.catalog import POOLS
from unspin.experiments.objective import Objective
from unspin.experiments.trial.runner import Runner
from unspin.experiments.trial.settings import Settings, dynamic_variables
from unspin.experiments.tune.report import Candidate, Status
from unspin.experiments.tune.search import Search, Standing
from unspin.experiments.tune.space import STOCK_SPINS
from unspin.plan.config import Config, TunedFor
from unspin.plan.config_format import ALLOWED
from unspin.startup.handover import preloads

_ORDER: tuple[Status, ...] = ("best", "measured", "stopped early", "rejected")
_GRAVITY = ("identical", "rounding drift", "varies", "wrong")


def ranked_candidates(search: Search, runner: Runner, objective: Objective) -> list[Candidate]:
    baseline_cost = search.standings[search.incumbent].cost

    def candidate(settings: Settings, standing: Standing) -> Candidate:
        status: Status = "rejected" if standing.is_rejected else "measured" if standing.costs else "stopped early"
        judged = [each for each in standing.measurements if each.cost is not None or each.is_rejected]
        gravest = max(judged, key=lambda each: (each.is_rejected, _GRAVITY.index(each.judgement.verdict)), default=None)
        return Candidate(
            settings,
            "best" if settings == search.winner and status == "measured" else status,
            _threads(settings, runner),
            _variables(settings, runner),
            figures=[objective.figure_of(cost) for cost in standing.costs],
            figure=objective.figure_of(standing.cost) if standing.costs else None,
            speedup=math.exp(baseline_cost - standing.cost) if standing.costs and baseline_cost < math.inf else None,
            judgement=gravest.judgement if gravest else None,
            seconds=standing.seconds,
            is_baseline=settings == search.incumbent,
        )

    candidates = [candidate(*entry) for entry in search.standings.items()]
    return sorted(candidates, key=lambda each: (_ORDER.index(each.status), -(each.speedup or 0)))


def _threads(settings: Settings, runner: Runner) -> int:
    if settings.runtime:
        return settings.threads or runner.budget.threads
    asked = POOLS["gnu-openmp"].count_from(settings.launch(_command(settings, runner), runner.environ).environ)
    return asked[1] if asked else runner.budget.logical_cpus or runner.budget.threads


def _command(settings: Settings, runner: Runner) -> list[str]:
    return list(runner.job.for_copy(0, settings.params).command)


def _variables(settings: Settings, runner: Runner) -> dict[str, str]:
    variables = {
        name: "false" for name in dynamic_variables(runner.environ) if name == "OMP_DYNAMIC" and name in settings.unset
    }
    launch = settings.launch(_command(settings, runner), runner.environ)
    if plan := launch.plan:
        variables |= {each.name: each.value for each in plan.settings if each.name in ALLOWED}
        if plan.threads:
            variables["OMP_NUM_THREADS"] = str(plan.threads)
        if plan.runtime.path:
            variables["LD_PRELOAD"] = ":".join([*preloads(runner.environ), plan.runtime.path])
    return variables | dict(settings.env)


def config_for(settings: Settings, runner: Runner) -> Config:
    config = settings.config()._replace(tuned_for=TunedFor.of(runner.budget, runner.job.command))
    if settings.runtime:
        return config
    # These settings were measured without the launcher, so the config undoes what the launcher would add.
    spins = {name: value for name, value in STOCK_SPINS.items() if not runner.environ.get(name)}
    return (
        config._replace(keep_threads=True, env=spins)
        if not config.env
        else config._replace(env={**spins, **config.env})
    )
