"""One call of `tune`: from the user's own runs to the report."""

import math
import os
import re
import time
from collections.abc import Mapping, Sequence

from unspin.errors import UnspinError
from unspin.experiments.objective import Goal, Objective
from unspin.experiments.reference import Baseline, Reference, establish_baseline
from unspin.experiments.trial.job import COPY, Job
from unspin.experiments.trial.run import Outcome, OutOfTimeError
from unspin.experiments.trial.runner import Progress, Runner, deadline_after, present_environment
from unspin.experiments.trial.settings import Settings, dynamic_variables, shrinking_variables
from unspin.experiments.tune.executor import CheckingExecutor
from unspin.experiments.tune.journal import Journal, open_journal
from unspin.experiments.tune.ranking import config_for, ranked_candidates
from unspin.experiments.tune.report import Ending, TuneReport
from unspin.experiments.tune.search import Search, Standing
from unspin.experiments.tune.space import Space, first_params
from unspin.launch.preload import installed_runtimes
from unspin.plan.environment import DISABLE, is_disabled
from unspin.record.variables import threading_variables
from unspin.system.budget import read_budget
from unspin.system.program import find_program

MAX_PARAM_COMBINATIONS = 256
_REFERENCE_RUNS = 3
_USUAL_RUNS = 30


def tune(
    command: Sequence[str],
    *,
    objective: Goal = "time",
    metric: str | None = None,
    maximize: bool = False,
    params: Mapping[str, Sequence[object]] | None = None,
    copies: int = 1,
    time_limit: float | None = None,
    resume: bool = False,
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
) -> TuneReport:
    """Runs `command` many times, and returns the fastest settings that give the same results.

    The keywords are the options of `unspin tune`. Once the first run is done, Ctrl-C returns what was measured.
    """
    started = time.monotonic()
    stops = (until, duration, timeout, prepare, ready, load)
    job = Job(command, check_files, checks, rtol, atol, *stops, () if metric is None else (metric,), copies, stdin)
    goal, choices = Objective(job, objective, maximize), _checked_params(params or {}, job)
    environ, progress = present_environment(environ), progress or Progress()
    if is_disabled(environ):
        raise UnspinError(f"{DISABLE} is set, so no settings could be applied: unset it to tune")
    deadline = deadline_after(started, time_limit)
    identity = (goal, choices, threading_variables(environ), os.uname().nodename, _budget_key(environ))
    with open_journal(identity, environ, resume, progress) as journal:
        runner = Runner(job, environ, journal.folder, progress)
        runner.planned_runs, runner.deadline = _USUAL_RUNS, deadline
        progress.announce(f"tune runs the command many times (often {_USUAL_RUNS} or more)")
        baseline, ending = _first_runs(runner, Settings(params=first_params(choices)), goal, journal)
        report = TuneReport(
            list(command), goal.title, baseline.findings.pools, copies, baseline.judgement, None, None, []
        )
        report.ending, report.import_seconds = ending, runner.import_seconds
        if baseline.reference:
            _search(report, runner, baseline, baseline.reference, goal, choices, journal)
        journal.is_worth_keeping = report.ending != "complete"
    report.runs, report.seconds = runner.runs + runner.recalled_runs, time.monotonic() - started
    return report


def _first_runs(runner: Runner, present: Settings, goal: Objective, journal: Journal) -> tuple[Baseline, Ending]:
    finished: list[Outcome] = []

    def vet(outcome: Outcome) -> None:
        goal.cost(outcome)
        finished.append(outcome)

    repeats = _REFERENCE_RUNS if runner.deadline == math.inf else _REFERENCE_RUNS - 1
    try:
        return establish_baseline(runner, present, repeats, vet), "complete"
    except (KeyboardInterrupt, OutOfTimeError) as error:
        journal.is_worth_keeping = True
        is_interrupted = isinstance(error, KeyboardInterrupt)
        # Settings that let teams shrink must not be reported on before they have been judged.
        if finished and not shrinking_variables(runner.environ):
            reference = Reference(runner, present, finished[0], 1)
            baseline = Baseline(present, finished[0], reference.judge_itself(), reference, finished[0].findings)
            return baseline, "interrupted" if is_interrupted else "time limit"
        if is_interrupted:
            raise
        raise UnspinError(
            "--time-limit ran out within the first runs, before anything else could be tried; "
            "raise it and add --resume, or shorten the runs with --until or --duration"
        ) from None


def _budget_key(environ: Mapping[str, str]) -> object:
    budget = read_budget(environ=environ)
    return budget.threads, budget.affinity


def _checked_params(params: Mapping[str, Sequence[object]], job: Job) -> dict[str, list[str]]:
    for name, values in params.items():
        if not re.fullmatch(r"[\w-]+", name) or name == COPY:
            raise UnspinError(f"--param {name!r}: a name has only letters, digits, _ and -, and cannot be {COPY!r}")
        if isinstance(values, str) or not values or "" in values:
            raise UnspinError(f"--param {name} needs a list of values with none empty, as in {name}=1,2,4")
        if not job.mentions(name):
            raise UnspinError(f"--param {name} would change nothing: put {{{name}}} in the command")
    choices = {name: list(dict.fromkeys(map(str, values))) for name, values in params.items()}
    if (count := math.prod(map(len, choices.values()))) > MAX_PARAM_COMBINATIONS:
        raise UnspinError(f"--param gives {count} combinations, and the limit is {MAX_PARAM_COMBINATIONS}")
    return choices


def _search(
    report: TuneReport,
    runner: Runner,
    baseline: Baseline,
    reference: Reference,
    goal: Objective,
    params: dict[str, list[str]],
    journal: Journal,
) -> None:
    executor = CheckingExecutor(runner, reference, goal, journal)
    own = reference.judge_itself()
    # Dynamic teams follow the machine's load, so they can be right today and wrong tomorrow.
    is_unsafe = baseline.judgement.is_wrong or dynamic_variables(runner.environ)
    incumbent = reference.settings if is_unsafe else baseline.present
    # The first run was watched, and found the caches cold.
    known = (reference.outcomes[1:] or reference.outcomes) if incumbent == reference.settings else []
    search = Search(executor, incumbent, [executor.assess(outcome, own) for outcome in known])
    program = find_program(runner.job.for_copy(0, incumbent.params).command[0], runner.environ)
    has_dispatcher = any("libmkl_rt" in path for path in baseline.findings.libraries)
    runtimes = installed_runtimes(program, runner.environ)
    space = Space(runner.budget, report.pools, runtimes, runner.environ, params, runner.job.copies, has_dispatcher)
    try:
        if report.ending == "complete":
            search.run(space.start, space.dimensions())
            report.ending = "time limit" if search.was_cut_short else "complete"
    except OutOfTimeError:
        report.ending = "time limit"
    except KeyboardInterrupt:
        report.ending = "interrupted"
    if baseline.judgement.is_wrong:
        search.standings[baseline.present] = Standing([executor.assess(baseline.first, baseline.judgement)])

    report.is_checked = own.is_checked
    report.candidates = ranked_candidates(search, runner, goal)
    report.baseline = next(each for each in report.candidates if each.is_baseline)
    report.best = next(each for each in report.candidates if each.settings == search.winner)
    report.config = config_for(search.winner, runner)
    if not baseline.judgement.is_wrong and incumbent == baseline.present and report.baseline.status == "rejected":
        report.present = report.baseline.judgement or report.present  # it failed only now and then
    if search.confirmation and (interval := search.confirmation.pairing.interval):
        estimate, low, high = map(math.exp, interval)
        report.speedup = estimate if report.improved else 1.0
        report.interval, report.pairs = (low, high), len(search.confirmation.pairing.differences)
    if report.best.status == "rejected":
        report.best = report.config = None
