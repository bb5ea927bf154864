"""What `compare` found, and how its report says it."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from unspin.experiments.compare.actions import Actions
from unspin.experiments.compare.findings import Gain, Measure, OneThread, Runs, StockFailure
from unspin.experiments.compare.recommendation import Recommendation, recommend
from unspin.experiments.compare.rounds import ARMS, Arm
from unspin.experiments.judgement_view import (
    UNCHECKED,
    common_facts,
    first_difference,
    ignored_table,
    import_notes,
    judgement_json,
    notes_of,
    redact_judgement,
    summary_of,
)
from unspin.experiments.results.model import Judgement
from unspin.experiments.stopping import CONFIDENCE, LOOKS, Answer
from unspin.record.redaction import Redactor
from unspin.report.document import Block, Chart, Document, Facts, Note, Paragraph, Point, Table, Tone, Verdict
from unspin.report.result import Result
from unspin.words import counted, duration

Ending = Literal["complete", "time limit", "interrupted"]
_CLEARLY_LESS_CPU = 0.8
_TITLES: dict[Arm, str] = {"stock": "stock", "unspin": "unspin run", "one_thread": "one thread"}


@dataclass
class CompareReport(Result):
    """What `compare` found. Print it, or show it in a notebook."""

    command: list[str]
    metrics: list[Measure]  # the first is the objective
    judgement: Judgement  # of the results under unspin, against stock's
    stock: Runs
    unspin: Runs
    one_thread: OneThread | None
    stock_failure: StockFailure | None
    actions: Actions
    pools: list[str]
    copies: int = 1
    ending: Ending = "complete"
    runs: int = 0
    seconds: float = 0.0
    import_seconds: float | None = None  # where imports are much of a run

    @property
    def objective(self) -> str:
        return self.metrics[0].title

    @property
    def answer(self) -> Answer | Literal["stock fails"]:
        return "stock fails" if self.stock_failure else self.metrics[0].over_stock.answer

    @property
    def speedup(self) -> float | None:
        """The estimate, above 1 where unspin is better. None where no pair finished."""
        return self.metrics[0].over_stock.speedup

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.metrics[0].over_stock.interval

    @property
    def results(self) -> str:
        """`verify`'s verdict: "identical", "rounding drift", "varies", "wrong" or "unchecked"."""
        return str(judgement_json(self.judgement)["verdict"])

    @property
    def pairs(self) -> int:
        return self.metrics[0].over_stock.pairs

    @property
    def recommendation(self) -> Recommendation:
        actions = self.actions
        has_acted = actions.changed_waits or actions.count_changed is not False or bool(actions.settings or self.pools)
        return recommend(self.metrics, self.judgement, self.one_thread, self.stock_failure, has_acted)

    @property
    def exit_code(self) -> int:
        return 130 if self.ending == "interrupted" else int(self.judgement.is_wrong)

    def redacted(self) -> Self:
        redactor, alone, failure = Redactor(self.command[:1]), self.one_thread, self.stock_failure
        numbered = [replace(each, title=f"metric {number}") for number, each in enumerate(self.metrics, 1)]
        return replace(
            self,
            command=redactor.command(self.command),
            metrics=numbered if len(numbered) > 1 else self.metrics,
            judgement=redact_judgement(self.judgement),
            one_thread=alone and replace(alone, judgement=alone.judgement and redact_judgement(alone.judgement)),
            stock_failure=failure and replace(failure, last_words="", unspin_output=""),
            actions=self.actions.redacted(redactor),
        )

    def to_dict(self) -> dict[str, Any]:
        gain = self.metrics[0].over_stock
        return {
            **gain.to_dict(),
            "answer": self.answer,
            "unclear": gain.is_unclear and not self.stock_failure,
            "to_settle": _to_settle(self),
            "recommendation": self.recommendation.choice,
            "advice": self.recommendation.text,
            "results": self.results,
            "judgement": judgement_json(self.judgement),
            "stock": self.stock.to_dict(),
            "unspin": self.unspin.to_dict(),
            "one_thread": self.one_thread and _one_thread_json(self.one_thread, self.metrics[0]),
            "stock_failure": self.stock_failure and self.stock_failure.to_dict(),
            "metrics": [each.to_dict() for each in self.metrics],
            "actions": self.actions.to_dict(),
            "explanation": _explanation(self),
            "objective": self.objective,
            "ending": self.ending,
            "command": self.command,
            "pools": self.pools,
            "copies": self.copies,
            "pairs": self.pairs,
            "runs": self.runs,
            "seconds": self.seconds,
            "import_seconds": self.import_seconds,
        }

    def to_document(self) -> Document:
        facts = [*self.actions.facts(), *common_facts(self.command, self.pools, self.judgement)]
        if self.copies > 1:
            facts.append(("copies", f"{self.copies} at once"))
        facts.append(("runs", f"{self.runs} in {self.seconds:.0f} s"))
        blocks: list[Block] = [Verdict("Interrupted: this is from the runs so far.", "warning")]
        blocks *= self.ending == "interrupted"
        if self.stock_failure:
            blocks += _failure_verdicts(self.stock_failure)
        elif self.pairs:
            blocks += [_speed_verdict(self, each) for each in self.metrics]
        blocks += [_results_verdict(self), *_one_thread_verdicts(self)]
        if self.unspin.wall_times:
            blocks += [_table(self), *map(Paragraph, filter(None, (_explanation(self), _to_settle(self))))]
        blocks += [_chart(self)] if self.pairs else []
        blocks.append(ignored_table([self.judgement]))
        blocks += [Note(f"{warning}.") for warning in self.actions.warnings]
        blocks += [*notes_of([self.judgement]), *import_notes(self.import_seconds), Facts(facts)]
        return Document("unspin compare", [*blocks, Verdict(f"Recommendation: {self.recommendation.text}", "info")])


def _one_thread_json(alone: OneThread, measure: Measure) -> dict[str, Any]:
    judged = judgement_json(alone.judgement)
    return {
        **alone.to_dict(),
        "env": alone.env,
        "results": judged["verdict"],
        "judgement": judged,
        "stopped_after": alone.stopped_after,
        "over_stock": measure.one_thread_over_stock.to_dict(),
        "unspin_over_it": measure.over_one_thread.to_dict(),
    }


def _failure_verdicts(failure: StockFailure) -> list[Verdict]:
    verb, past = ("hangs", "hung") if failure.is_hang else ("crashes", "failed")
    counts = f"It {past} in {failure.failed_runs} of {counted(failure.stock_runs, 'run')}: {failure.problem}."
    start = f"Stock {verb}{'' if failure.failed_runs == failure.stock_runs else ' now and then'}"
    finished = f"Under unspin, {failure.unspin_runs} of {counted(failure.unspin_runs, 'run')} finished"
    return [
        Verdict(f"{start}, and under unspin the program finishes. {counts}", "warning", failure.last_words),
        Verdict(f"{finished}{', and printed:' if failure.unspin_output else '.'}", "good", failure.unspin_output),
    ]


def _evidence(gain: Gain) -> str:
    if gain.interval is None:
        return "(from one pair of runs)"
    low, high = gain.interval
    return f"({CONFIDENCE:.0%} interval {low:.2f}x to {high:.2f}x, from {counted(gain.pairs, 'pair')} of runs)"


def _speed_verdict(report: CompareReport, measure: Measure) -> Verdict:
    gain, tone = measure.over_stock, _tone(measure.over_stock, report.judgement)
    if len(report.metrics) > 1:
        return Verdict(f"{measure.title}: {_against(gain, 'stock')}", tone)
    if gain.answer == "faster":
        return Verdict(f"Faster with unspin: a {gain.speedup:.2f}x speed-up {_evidence(gain)}.", tone)
    if gain.answer == "slower":
        return Verdict(f"Slower with unspin: {gain.speedup:.2f}x stock's speed {_evidence(gain)}.", tone)
    if gain.is_unclear:
        return Verdict(f"Unclear: unspin measured {gain.speedup:.2f}x, which is not proved {_evidence(gain)}.", tone)
    return Verdict(f"No difference: {gain.speedup:.2f}x {_evidence(gain)}.", tone)


def _tone(gain: Gain, judgement: Judgement) -> Tone:
    return (
        "warning"
        if gain.answer == "slower"
        else "good"
        if gain.answer == "faster" and not judgement.is_wrong
        else "info"
    )


def _against(gain: Gain, rival: str) -> str:
    words = {
        "faster": "unspin is better than",
        "slower": "unspin is worse than",
        "no difference": "unspin is level with",
    }
    start = "it is unclear whether unspin beats" if gain.is_unclear else words[gain.answer]
    return f"{start} {rival}, at {gain.speedup:.2f}x {_evidence(gain)}."


def _one_thread_verdicts(report: CompareReport) -> list[Verdict]:
    if (alone := report.one_thread) is None:
        return []
    parts = [f"it was far slower, and was stopped after {alone.stopped_after:.3g} s."] if alone.stopped_after else []
    for measure in report.metrics:
        if measure.over_one_thread.pairs and not (report.stock_failure or alone.stopped_after):
            title = f"in {measure.title}, " * (len(report.metrics) > 1)
            parts.append(title + _against(measure.over_one_thread, "it"))
    parts = [part[0].upper() + part[1:] if index else part for index, part in enumerate(parts)]
    detail = ""
    if alone.judgement:
        reference = "stock's" if report.stock.wall_times else "unspin's"
        parts.append(f"{'Its' if parts else 'its'} results against {reference}: {summary_of(alone.judgement)}.")
        detail = first_difference(alone.judgement) if alone.judgement.is_wrong else ""
    return [Verdict(f"One thread: {' '.join(parts)}", "warning" if detail else "info", detail)] if parts else []


def _results_verdict(report: CompareReport) -> Verdict:
    if report.results == "unchecked":
        is_lost = report.stock_failure and not report.stock.wall_times
        return Verdict("Results: stock gave none to check them against." if is_lost else UNCHECKED, "warning")
    text = f"Results: {summary_of(report.judgement)}."
    if report.results in ("wrong", "rounding drift") and report.actions.count_changed is not False:
        text += " Another thread count can round sums differently; --keep-threads changes none."
    if report.results == "varies":
        return Verdict(text, "info")
    return Verdict(text, "error" if report.judgement.is_wrong else "good", first_difference(report.judgement))


def _to_settle(report: CompareReport) -> str | None:
    gains = [each.over_stock for each in report.metrics]
    if report.one_thread and report.one_thread.is_usable:
        gains += [each.over_one_thread for each in report.metrics]
    unclear = [gain for gain in gains if gain.is_unclear and gain.pairs]
    if not unclear or report.stock_failure:
        return None
    if needed := max(gain.pairs_to_settle or 0 for gain in unclear):
        arms = [runs for _, runs in _arms(report)]
        # A run takes longer than its measured part.
        each = max(report.seconds / report.runs * len(arms), sum(runs.wall_seconds or 0 for runs in arms))
        limit = 10 * math.ceil(1.2 * each * (needed + 1) / 10)
        return f"To settle it: about {needed} pairs of runs should do, so give --time-limit {limit}."
    scatter = max(gain.scatter or 0 for gain in unclear)
    return (
        f"To settle it: single runs scatter by {scatter:.0%}, which is too much even for {LOOKS[-1]} pairs. "
        "Use a quieter machine, or measure a longer stretch of work, from --ready on."
    )


def _explanation(report: CompareReport) -> str:
    """Says no more than the counters and the times show."""
    actions = report.actions
    if report.stock_failure:
        return "`unspin doctor` looks for the reason why stock does not finish."
    if report.answer == "slower":
        return "`unspin tune` looks for settings that suit this program, and `unspin doctor` shows what its threads do."
    if report.answer == "faster":
        causes = ["threads that wait give way to those with work"] * actions.changed_waits
        if actions.count_changed is not False:
            causes.append("pools fit the CPUs" if actions.count_changed else "workers can share out the CPUs")
        before, after = report.stock.cpu_seconds, report.unspin.cpu_seconds
        saved = ""
        if before and after and after < _CLEARLY_LESS_CPU * before:
            saved = f" The program used {1 - after / before:.0%} less CPU time."
        return (
            f"Why: under unspin, {', and '.join(causes or ['only variables such as idle spin times differ'])}.{saved}"
        )
    if not actions.changed_waits and actions.count_changed is False:
        if actions.obstacle:
            return "Why: unspin's runtime could not be used, and no thread count changed."
        if actions.passed_through:
            return "Why: every OpenMP region passed through to the program's own runtime, and no thread count changed."
        return "Why: unspin had nothing to act on. It saw no OpenMP region or OpenBLAS wait, and changed no count."
    if report.metrics[0].over_stock.is_unclear:
        return "The interval is too wide to show a difference or to rule one out."
    crowd = " If it shares its CPUs in real use, try --copies 2." if report.copies == 1 else ""
    return f"Why: unspin was at work, but waiting threads cost this program little here.{crowd}"


def _table(report: CompareReport) -> Table:
    own = [each for each in report.metrics if each.title not in ("seconds", "CPU seconds") and each.figures["unspin"]]
    ways = [f" ({'higher' if each.maximize else 'lower'} is better)" * (len(own) > 1) for each in own]
    header = ["", "wall time", "CPU time", *(each.title + way for each, way in zip(own, ways, strict=True))]
    rows = [
        [_TITLES[arm], duration(runs.wall_seconds or 0), duration(round(runs.cpu_seconds or 0, 6))]
        + [f"{figure:.4g}" if (figure := each.figures[arm]) else "" for each in own]
        for arm, runs in _arms(report)
    ]
    return Table("times", "Mean of the runs", header, rows, numeric=tuple(range(1, len(header))), brief_rows=len(rows))


def _chart(report: CompareReport) -> Chart:
    series = [
        (
            _TITLES[arm],
            [Point(turn, figure, f"{_TITLES[arm]}: {figure:.4g}") for turn, figure in enumerate(runs.figures)],
        )
        for arm, runs in _arms(report)
    ]
    rounds = [str(turn + 1) for turn in range(max(len(points) for _, points in series))]
    return Chart("runs", "Every run", "round", report.objective, series, categories=rounds)


def _arms(report: CompareReport) -> list[tuple[Arm, Runs]]:
    runs = (report.stock, report.unspin, report.one_thread)
    return [(arm, each) for arm, each in zip(ARMS, runs, strict=True) if each and each.wall_times]
