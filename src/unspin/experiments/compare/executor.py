"""Runs the command stock or as `unspin run` would, and keeps each run until the results are judged."""

import math
import statistics
import time
from collections.abc import Mapping, Sequence

from unspin.errors import UnspinError
from unspin.experiments.compare.stopping import LOOKS
from unspin.experiments.objective import Objective
from unspin.experiments.reference import Reference, RunFailedError, failure
from unspin.experiments.results.model import Difference, Judgement, gravest
from unspin.experiments.trial.run import Outcome, OutOfTimeError
from unspin.experiments.trial.runner import Look, Runner
from unspin.experiments.trial.settings import Settings
from unspin.launch.run import Launch, prepare
from unspin.plan.planner import Options

# With no time limit, no pair starts that would mostly lie beyond this, once there are this many.
_USUAL_SECONDS = 60
_USUAL_PAIRS = 3
# Starting a process with one more library takes a few milliseconds, which says nothing about threads.
_START_UP_SECONDS = 0.02
_MOST_REFERENCES = 5


class Stock(Settings, frozen=True):
    def describe(self) -> str:
        return "stock"


class UnderUnspin(Settings, frozen=True):
    options: Options = Options()

    def launch(self, command: Sequence[str], environ: Mapping[str, str]) -> Launch:
        return prepare(command, self.options, environ)

    def describe(self) -> str:
        return "unspin run"


class PairExecutor:
    def __init__(self, runner: Runner, objective: Objective, under_unspin: UnderUnspin) -> None:
        self._runner, self._objective, self._under_unspin = runner, objective, under_unspin
        self._started = time.monotonic()
        self.stock: list[Outcome] = []
        self.unspin: list[Outcome] = []
        self.broken: Outcome | None = None  # a run under unspin that gave no figure

    def measure(self, with_unspin: bool) -> float | None:
        outcomes, settings = (self.unspin, self._under_unspin) if with_unspin else (self.stock, Stock())
        # Only the first pair is watched, both sides alike.
        look: Look = None if outcomes else "our-runtime" if with_unspin else "libraries"
        outcome = self._runner.kept_run(settings, f"pair {len(outcomes)}", look)
        try:
            if outcome.ending != "finished":
                raise RunFailedError(outcome, "a later stock run" if outcomes else "the first run")
            cost = self._objective.cost(outcome)
        except UnspinError as error:
            if not with_unspin:
                raise
            if outcome.ending == "finished":
                outcome.ending, outcome.problem = "unusable", str(error)
            self.broken = outcome
            return None
        outcomes.append(outcome)
        limit = self._runner.deadline - self._started
        self._runner.longest_seconds = min(
            2 * LOOKS[-1] * outcome.elapsed, _USUAL_SECONDS if limit == math.inf else limit
        )
        return cost

    def has_time_for_a_pair(self) -> bool:
        pairs, now = len(self.unspin), time.monotonic()
        if not pairs:
            return True
        if self._runner.deadline < math.inf:
            return now + (now - self._started) / pairs <= self._runner.deadline
        return pairs < _USUAL_PAIRS or (now - self._started) * (1 + 0.5 / pairs) <= _USUAL_SECONDS

    def expect(self, pairs: int) -> None:
        self._runner.planned_runs = self._runner.runs + 2 * pairs

    def resolution(self) -> float:
        job = self._runner.job
        if job.metric or job.duration:
            return 0.0
        least = min(statistics.fmean(map(self._objective.cost, side)) for side in (self.stock, self.unspin))
        return math.log1p(_START_UP_SECONDS / self._objective.figure_of(least))

    def judge(self, may_run: bool) -> Judgement:
        """Of the runs under unspin. What looks wrong costs more stock runs, to see whether it varies anyway."""
        if self.broken:
            return failure(self.broken)
        reference = Reference(self._runner, Stock(), self.stock[0], 1)
        reference.outcomes += self.stock[1:_MOST_REFERENCES]
        try:
            for outcome in self.unspin if may_run else ():
                reference.judge(outcome)
        except OutOfTimeError:
            pass
        if reference.outcomes[-1].ending != "finished":
            raise RunFailedError(reference.outcomes[-1], "a later stock run")
        own = reference.judge_itself()
        judgements = [reference.compare(outcome, reference.outcomes) for outcome in self.unspin]
        for judgement in judgements:
            if own.is_checked and not judgement.is_checked:
                judgement.add("wrong", "missing", Difference("it printed nothing that could be compared", "", ""))
        verdict = gravest([*judgements, own])
        if own.is_wrong:
            verdict.note("the stock runs are wrong too, so unspin is not the cause: see `unspin verify`")
        elif verdict.is_wrong and len(reference.outcomes) < 2:
            verdict.note("one stock run cannot show what varies anyway")
        return verdict
