"""Measures a candidate by running it, and checks its result."""

import copy
import math
import time

from unspin.errors import UnspinError
from unspin.experiments.objective import Objective
from unspin.experiments.reference import Reference
from unspin.experiments.results.model import Difference, Judgement
from unspin.experiments.trial.run import Outcome
from unspin.experiments.trial.runner import Runner
from unspin.experiments.trial.settings import Settings
from unspin.experiments.tune.journal import Journal
from unspin.experiments.tune.search import Measurement


class CheckingExecutor:
    def __init__(self, runner: Runner, reference: Reference, objective: Objective, journal: Journal) -> None:
        self._runner, self._reference, self._objective, self._journal = runner, reference, objective, journal
        self._is_checkable = reference.judge_itself().is_checked

    def measure(self, settings: Settings, stage: str, to_beat: Measurement | None) -> Measurement:
        if measurement := self._journal.recall(settings, stage):
            self._runner.recalled_runs += 1
            return measurement
        cut = (
            self._objective.lost_after(to_beat.cost, to_beat.seconds)
            if to_beat and to_beat.cost is not None
            else math.inf
        )
        with self._runner.passing_run(settings, cut=cut) as outcome:
            measurement = self.assess(outcome)
        self._journal.record(settings, stage, measurement)
        return measurement

    def assess(self, outcome: Outcome, judgement: Judgement | None = None) -> Measurement:
        if outcome.ending == "cut":
            return Measurement(None, outcome.elapsed)
        judgement = copy.copy(judgement) or self._reference.judge(outcome)
        cost = None
        if outcome.ending == "finished":
            try:
                cost = self._objective.cost(outcome)
            except UnspinError as error:
                judgement.add("wrong", "missing", Difference(str(error), "", ""))
            if self._is_checkable and not judgement.is_checked:
                judgement.add("wrong", "missing", Difference("it printed nothing that could be compared", "", ""))
        return Measurement(cost, outcome.elapsed, judgement, judgement.is_wrong)

    def seconds_left(self) -> float:
        return self._runner.deadline - time.monotonic()

    def expect(self, runs: int) -> None:
        self._runner.planned_runs = self._runner.runs + runs
