"""One call of `compare`: from the options to the report."""

import contextlib
import os
import tempfile
import time
from collections.abc import Mapping, Sequence

from unspin.errors import UnspinError
from unspin.experiments.compare.actions import Actions
from unspin.experiments.compare.executor import ArmExecutor, StockFailedError, UnderUnspin
from unspin.experiments.compare.findings import Gain, Measure, OneThread, Runs, StockFailure, mean_of
from unspin.experiments.compare.report import CompareReport, Ending
from unspin.experiments.compare.rounds import ARMS, Arm, Rounds
from unspin.experiments.objective import Goal, Objective, objectives_of
from unspin.experiments.results.model import Judgement
from unspin.experiments.trial.job import Job
from unspin.experiments.trial.run import Outcome, OutOfTimeError
from unspin.experiments.trial.runner import Progress, Runner, deadline_after, present_environment
from unspin.plan.config_reading import find_config
from unspin.plan.environment import DISABLE
from unspin.plan.planner import Options, Plan


def compare(
    command: Sequence[str],
    *,
    objective: Goal = "time",
    metric: str | Sequence[str] | None = None,
    maximize: bool | Sequence[bool] = False,
    one_thread: bool = True,
    copies: int = 1,
    time_limit: float | None = None,
    keep_threads: bool = False,
    no_config: bool = False,
    check_files: Sequence[str] = (),
    checks: Sequence[str] = (),
    rtol: float | None = None,
    atol: float | None = None,
    until: str | None = None,
    duration: float | None = None,
    timeout: float | None = None,
    prepare: str | None = None,
    ready: str | None = None,
    load: str | None = None,
    stdin: str = os.devnull,
    environ: Mapping[str, str] | None = None,
    progress: Progress | None = None,
) -> CompareReport:
    """Runs `command` stock, under `unspin run` and on one thread, and says which is best and if the results agree.

    The keywords are the options of `unspin compare`. With a list of metrics, `maximize` is a list too, or holds for the
    first. A command that fails both stock and under unspin raises UnspinError.
    """
    started = time.monotonic()
    stops = (until, duration, timeout, prepare, ready, load)
    patterns = (metric,) if isinstance(metric, str) else tuple(metric or ())
    job = Job(command, check_files, checks, rtol, atol, *stops, patterns, copies, stdin)
    goals, deadline = objectives_of(job, objective, maximize), deadline_after(started, time_limit)
    environ = present_environment(environ)
    ignored: list[str] = []
    config = None if no_config else find_config(warn=ignored.append)
    under_unspin = UnderUnspin(options=Options(keep_threads=keep_threads, config=config))
    plan = _plan_for(job, under_unspin, environ)
    with tempfile.TemporaryDirectory(prefix="unspin-") as folder:
        runner = Runner(job, environ, folder, progress or Progress())
        runner.deadline = deadline
        arms = ARMS if one_thread else ARMS[:2]
        ways = "stock, under unspin and on one thread" if one_thread else "stock and under unspin"
        runner.progress.announce(f"compare runs the command at least {2 * len(arms)} times: {ways}, in turn")
        executor = ArmExecutor(runner, goals, under_unspin)
        rounds = Rounds(executor, arms)
        ending, judgement, alone = _run_and_judge(executor, rounds, one_thread)

    measures = [_measure(goal, executor, rounds) for goal in goals]
    finished, failure = executor.finished, _stock_failure(executor)
    # So that the ratio of the means is the speed-up.
    pairs = None if failure else measures[0].over_stock.pairs
    watched = executor.watched
    plan = plan._replace(warnings=(*ignored, *plan.warnings, *executor.notes))
    return CompareReport(
        list(command),
        measures,
        judgement,
        Runs(*_series(finished["stock"][:pairs], goals[0])),
        Runs(*_series(finished["unspin"][:pairs], goals[0])),
        _one_thread(executor, goals[0], alone),
        failure,
        Actions.of(plan, watched, copies),
        sorted({*watched.pools, *(pool for each in finished["stock"] for pool in each.findings.pools)}),
        copies,
        ending,
        runner.runs,
        time.monotonic() - started,
        runner.import_seconds,
    )


def _plan_for(job: Job, under_unspin: UnderUnspin, environ: Mapping[str, str]) -> Plan:
    try:
        plan = under_unspin.launch(job.for_copy(0, ()).command, environ).plan
    except UnspinError as error:  # a command that cannot start has failed like any other, without the shell's status
        raise UnspinError(str(error)) from None
    if plan is None:
        raise UnspinError(f"{DISABLE} is set, so both sides would be stock: unset it to compare")
    return plan


def _run_and_judge(
    executor: ArmExecutor, rounds: Rounds, one_thread: bool
) -> tuple[Ending, Judgement, Judgement | None]:
    ending: Ending = "complete"
    try:
        try:
            ending = _run_rounds(rounds)
            return ending, *executor.judge(may_run=True)
        except StockFailedError:
            executor.go_on_without_stock(one_thread)
    except KeyboardInterrupt:
        if not executor.finished["unspin"]:
            raise
        ending = "interrupted"
    return ending, *executor.judge(may_run=False)


def _run_rounds(rounds: Rounds) -> Ending:
    try:
        rounds.run()
    except OutOfTimeError:
        if not rounds.costs["unspin"]:
            raise UnspinError(
                "--time-limit ran out within the first two runs; raise it, or shorten them with --until or --duration"
            ) from None
        return "time limit"
    return "time limit" if rounds.ran_out_of_time else "complete"


def _figures(outcomes: list[Outcome], goal: Objective) -> list[float]:
    with contextlib.suppress(UnspinError):  # where stock fails, nothing needs the figure
        return [goal.figure_of(goal.cost(each)) for each in outcomes]
    return []


def _series(outcomes: list[Outcome], goal: Objective) -> tuple[list[float], list[float], list[float]]:
    return [each.seconds for each in outcomes], [each.cpu_seconds for each in outcomes], _figures(outcomes, goal)


def _measure(goal: Objective, executor: ArmExecutor, rounds: Rounds) -> Measure:
    def gain(first: Arm, second: Arm) -> Gain:
        return Gain.of(rounds.pairing(first, second, goal.index))

    gains = gain("stock", "unspin"), gain("one_thread", "unspin"), gain("stock", "one_thread")
    shown = {arm: None if arm == "one_thread" else gains[0].pairs or None for arm in ARMS}
    figures = {arm: mean_of(_figures(executor.finished[arm][: shown[arm]], goal)) for arm in ARMS}
    return Measure(goal.title, goal.maximize, figures, *gains)


def _one_thread(executor: ArmExecutor, goal: Objective, judgement: Judgement | None) -> OneThread | None:
    stopped = next((each.elapsed for each in executor.broken["one_thread"] if each.ending == "cut"), None)
    if not (judgement or stopped):
        return None
    return OneThread(*_series(executor.finished["one_thread"], goal), dict(executor.one_thread.env), judgement, stopped)


def _stock_failure(executor: ArmExecutor) -> StockFailure | None:
    if not (failed := executor.broken["stock"]):
        return None
    last, under_unspin = failed[-1], executor.finished["unspin"]
    counts = len(failed), len(failed) + len(executor.finished["stock"]), len(under_unspin)
    return StockFailure(last.ending != "failed", last.problem, last.last_words, *counts, under_unspin[-1].last_words)
