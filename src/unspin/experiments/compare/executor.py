"""Runs the command stock, as `unspin run` would or on one thread, and keeps each run until the results are judged."""

import contextlib
import math
import statistics
import time
from collections.abc import Mapping, Sequence

from unspin.errors import UnspinError
from unspin.experiments.compare.rounds import ARMS, Arm
from unspin.experiments.objective import Objective
from unspin.experiments.reference import Reference, RunFailedError, at_count, failure
from unspin.experiments.results.model import Difference, Judgement, gravest
from unspin.experiments.stopping import LOOKS
from unspin.experiments.trial.inspection import Findings
from unspin.experiments.trial.run import Outcome, OutOfTimeError
from unspin.experiments.trial.runner import Look, Runner
from unspin.experiments.trial.settings import Settings
from unspin.launch.run import Launch, prepare
from unspin.plan.planner import Options

# With no time limit, no round starts that would mostly lie beyond this, once there are this many.
_USUAL_SECONDS = 60
_USUAL_ROUNDS = 3
# Starting a process with one more library takes a few milliseconds, which says nothing about threads.
_START_UP_SECONDS = 0.02
_MOST_REFERENCES = 5
# How long the first stock run may show no life before unspin gets its turn. That run is given longer.
PATIENCE_SECONDS = 10.0
_MORE_PATIENCE = 6
# One thread has lost at this multiple of the slower of the others, plus the allowance.
_LOST_FACTOR, _LOST_ALLOWANCE_SECONDS = 3, 10
_FAILED = ("failed", "hung", "stalled")


class UnderUnspin(Settings, frozen=True):
    options: Options = Options()

    def launch(self, command: Sequence[str], environ: Mapping[str, str]) -> Launch:
        return prepare(command, self.options, environ)

    def describe(self) -> str:
        return "unspin run"


class Stock(Settings, frozen=True):
    def describe(self) -> str:
        return super().describe() if self.env else "stock"


class StockFailedError(Exception):
    """Stock crashed or hung where a run under unspin finished."""


class ArmExecutor:
    def __init__(self, runner: Runner, objectives: Sequence[Objective], under_unspin: UnderUnspin) -> None:
        self._runner, self._objectives, self._under_unspin = runner, objectives, under_unspin
        self._started = time.monotonic()
        self.finished: dict[Arm, list[Outcome]] = {arm: [] for arm in ARMS}
        self.broken: dict[Arm, list[Outcome]] = {arm: [] for arm in ARMS}  # runs that gave no figure
        self.notes: list[str] = []

    @property
    def watched(self) -> Findings:
        """What the first run under unspin showed."""
        return [*self.finished["unspin"], *self.broken["unspin"]][0].findings

    @property
    def one_thread(self) -> Settings:
        return at_count(Stock(), 1, self._runner, self.watched)

    def measure(self, arm: Arm) -> list[float] | None:
        outcome = self._stock_run() if arm == "stock" else self._run(arm)
        try:
            costs = [objective.cost(outcome) for objective in self._objectives if outcome.ending == "finished"]
        except UnspinError as error:
            if arm == "stock":
                raise
            costs, outcome.ending, outcome.problem = [], "unusable", str(error)
        (self.finished if costs else self.broken)[arm].append(outcome)
        limit = self._runner.deadline - self._started
        self._runner.longest_seconds = min(
            len(ARMS) * LOOKS[-1] * outcome.elapsed, _USUAL_SECONDS if limit == math.inf else limit
        )
        return costs or None

    def _run(self, arm: Arm, patience: float | None = None, attempt: str = "") -> Outcome:
        turn = len(self.finished[arm])
        # Only the first round is watched, all arms alike.
        look: Look = None if turn else "our-runtime" if arm == "unspin" else "libraries"
        settings: Settings = self._under_unspin if arm == "unspin" else Stock()
        cut = math.inf
        if arm == "one_thread":
            slowest = max(each.elapsed for other in ARMS[:2] for each in self.finished[other])
            settings, cut = self.one_thread, _LOST_FACTOR * slowest + _LOST_ALLOWANCE_SECONDS
        return self._runner.kept_run(settings, f"round {turn}{attempt}", look, cut, patience)

    def _stock_run(self) -> Outcome:
        outcome = self._run("stock", None if self.finished["stock"] else PATIENCE_SECONDS)
        return outcome if outcome.ending == "finished" else self._second_opinion(outcome)

    def _second_opinion(self, failed: Outcome) -> Outcome:
        """Raises, unless the stock run only looked stuck, and then gives another in its place."""
        error = RunFailedError(failed, "a later stock run" if self.finished["stock"] else "the first run")
        if failed.ending not in _FAILED:
            raise error
        self._runner.progress.announce(f"stock did not finish ({failed.problem}), so unspin is tried")
        is_doubtful = failed.ending == "stalled"
        try:
            probe = self._run("unspin", _MORE_PATIENCE * PATIENCE_SECONDS)
        except OutOfTimeError:
            raise error from None
        if probe.ending != "finished" and not is_doubtful:
            raise error
        if probe.ending == "stalled":
            self._runner.progress.announce(
                "it is as quiet under unspin, so stock now runs with no limit: see --timeout"
            )
            self._runner.forget(probe)
        patience = max(PATIENCE_SECONDS, 2 * probe.elapsed) if probe.ending == "finished" else math.inf
        try:
            again = self._run("stock", patience, " again")
        except OutOfTimeError:
            if probe.ending != "finished" or (is_doubtful and probe.elapsed > failed.elapsed):
                raise
            again = None
        if is_doubtful and again and again.ending == "finished":
            if again.elapsed < failed.elapsed:
                self.notes.append(f"a first stock run was stopped and left out, since {failed.problem}")
            return again
        if probe.ending != "finished":
            raise RunFailedError(again or failed)
        self.finished["unspin"].append(probe)
        self.broken["stock"].append(failed)
        if again:
            (self.finished if again.ending == "finished" else self.broken)["stock"].append(again)
        raise StockFailedError

    def go_on_without_stock(self, with_one_thread: bool) -> None:
        """Sees that unspin's run was no luck, and whether one thread would do."""
        with contextlib.suppress(OutOfTimeError):
            outcome = self._run("unspin")
            if outcome.ending != "finished":
                raise RunFailedError(self.broken["stock"][0], "it fails now and then under unspin too. A stock run")
            self.finished["unspin"].append(outcome)
            if with_one_thread and not (self.finished["one_thread"] or self.broken["one_thread"]):
                self.measure("one_thread")

    def has_time_for_a_round(self) -> bool:
        rounds, now = len(self.finished["unspin"]), time.monotonic()
        if not rounds:
            return True
        if self._runner.deadline < math.inf:
            return now + (now - self._started) / rounds <= self._runner.deadline
        return rounds < _USUAL_ROUNDS or (now - self._started) * (1 + 0.5 / rounds) <= _USUAL_SECONDS

    def expect(self, runs: int) -> None:
        self._runner.planned_runs = self._runner.runs + runs

    def resolution(self) -> float:
        job, objective = self._runner.job, self._objectives[0]
        if job.metrics or job.duration:
            return 0.0
        least = min(statistics.fmean(map(objective.cost, runs)) for runs in self.finished.values() if runs)
        return math.log1p(_START_UP_SECONDS / objective.figure_of(least))

    def judge(self, may_run: bool) -> tuple[Judgement, Judgement | None]:
        """Of the runs under unspin, and of those on one thread. With no stock run, the first are the reference.

        What looks wrong costs more reference runs, to see whether it varies anyway.
        """
        stock = self.finished["stock"]
        first, *others = stock or self.finished["unspin"]
        reference = Reference(self._runner, Stock() if stock else self._under_unspin, first, 1)
        reference.outcomes += others[: _MOST_REFERENCES - 1]
        if may_run and not self.broken["stock"]:
            with contextlib.suppress(OutOfTimeError):
                for outcome in (*self.finished["unspin"], *self.finished["one_thread"]):
                    reference.judge(outcome)
            if reference.outcomes[-1].ending != "finished":
                self._second_opinion(reference.outcomes.pop())
        own = reference.judge_itself()
        verdict = self._verdict("unspin", reference, own) if stock else own if own.is_wrong else Judgement()
        assert verdict
        if own.is_wrong and stock:
            verdict.note("the stock runs are wrong too, so unspin is not the cause: see `unspin verify`")
        elif verdict.is_wrong and len(reference.outcomes) < 2 and not self.broken["unspin"]:
            verdict.note("one stock run cannot show what varies anyway")
        return verdict, self._verdict("one_thread", reference, own)

    def _verdict(self, arm: Arm, reference: Reference, own: Judgement) -> Judgement | None:
        if broken := [outcome for outcome in self.broken[arm] if outcome.ending != "cut"]:
            return failure(broken[0])
        judgements = [reference.compare(outcome, reference.outcomes) for outcome in self.finished[arm]]
        for judgement in judgements:
            if own.is_checked and not judgement.is_checked:
                judgement.add("wrong", "missing", Difference("it printed nothing that could be compared", "", ""))
        return gravest([*judgements, own]) if judgements else None
