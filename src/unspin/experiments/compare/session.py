"""One call of `compare`: from the options to the report."""

import math
import os
import statistics
import tempfile
import time
from collections.abc import Mapping, Sequence

from unspin.errors import UnspinError
from unspin.experiments.compare.actions import Actions
from unspin.experiments.compare.executor import PairExecutor, UnderUnspin
from unspin.experiments.compare.report import CompareReport, Ending, Runs
from unspin.experiments.compare.stopping import Pairing, answer_of
from unspin.experiments.objective import Goal, Objective
from unspin.experiments.trial.job import Job
from unspin.experiments.trial.run import Outcome, OutOfTimeError
from unspin.experiments.trial.runner import Progress, Runner, deadline_after, present_environment
from unspin.plan.config import find_config
from unspin.plan.environment import DISABLE
from unspin.plan.planner import Options, Plan


def compare(
    command: Sequence[str],
    *,
    objective: Goal = "time",
    metric: str | None = None,
    maximize: bool = False,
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
    """Runs `command` stock and under `unspin run` in turn, and says which is faster and whether the results agree.

    The keywords are the options of `unspin compare`. A command that fails as it is raises UnspinError.
    """
    started = time.monotonic()
    stops = (until, duration, timeout, prepare, ready, load)
    job = Job(command, check_files, checks, rtol, atol, *stops, metric, copies, stdin)
    goal, deadline = Objective(job, objective, maximize), deadline_after(started, time_limit)
    environ = present_environment(environ)
    ignored: list[str] = []
    config = None if no_config else find_config(warn=ignored.append)
    under_unspin = UnderUnspin(options=Options(keep_threads=keep_threads, config=config))
    plan = _plan_for(job, under_unspin, environ)
    plan = plan._replace(warnings=(*ignored, *plan.warnings))
    with tempfile.TemporaryDirectory(prefix="unspin-") as folder:
        runner = Runner(job, environ, folder, progress or Progress())
        runner.deadline = deadline
        runner.progress.announce("compare runs the command at least 4 times, stock and under unspin in turn")
        executor = PairExecutor(runner, goal, under_unspin)
        pairing = Pairing(executor)
        ending = _run_pairs(pairing)
        try:
            judgement = executor.judge(may_run=ending != "interrupted")
        except KeyboardInterrupt:
            ending, judgement = "interrupted", executor.judge(may_run=False)

    def paired(outcomes: list[Outcome]) -> Runs:
        outcomes = outcomes[: len(pairing.differences)]
        figures = [goal.figure_of(goal.cost(each)) for each in outcomes]
        return Runs([each.seconds for each in outcomes], [each.cpu_seconds for each in outcomes], figures)

    interval, watched = pairing.interval, executor.unspin[0] if executor.unspin else executor.broken
    assert watched
    return CompareReport(
        list(command),
        goal.title,
        answer_of(interval),
        math.exp(statistics.fmean(pairing.differences)) if pairing.differences else None,
        (math.exp(interval.low), math.exp(interval.high)) if interval else None,
        judgement,
        paired(executor.stock),
        paired(executor.unspin),
        Actions.of(plan, watched.findings, copies),
        sorted({*executor.stock[0].findings.pools, *watched.findings.pools}),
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


def _run_pairs(pairing: Pairing) -> Ending:
    try:
        pairing.run()
    except KeyboardInterrupt:
        if not pairing.differences:
            raise
        return "interrupted"
    except OutOfTimeError:
        if not pairing.differences:
            raise UnspinError(
                "--time-limit ran out within the first two runs; raise it, or shorten them with --until or --duration"
            ) from None
        return "time limit"
    return "time limit" if pairing.ran_out_of_time else "complete"
