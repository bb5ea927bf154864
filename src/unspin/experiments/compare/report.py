"""What `compare` found, and how its report says it."""

import math
import statistics
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from unspin.experiments.compare.actions import Actions
from unspin.experiments.compare.stopping import Answer
from unspin.experiments.intervals import CONFIDENCE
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
from unspin.record.redaction import Redactor
from unspin.report.document import Block, Chart, Document, Facts, Note, Paragraph, Point, Table, Verdict
from unspin.report.result import Result
from unspin.words import counted, duration

Ending = Literal["complete", "time limit", "interrupted"]
# An interval that reaches further than this factor from 1 could hide a difference that matters.
_WIDE = 1.15
_CLEARLY_LESS_CPU = 0.8


@dataclass
class Runs:
    """The runs of one side, pair by pair."""

    wall_times: list[float]
    cpu_times: list[float]
    figures: list[float]  # the objective

    @property
    def wall_seconds(self) -> float | None:
        return _mean(self.wall_times)

    @property
    def cpu_seconds(self) -> float | None:
        return _mean(self.cpu_times)

    @property
    def figure(self) -> float | None:
        return _mean(self.figures)

    def to_dict(self) -> dict[str, Any]:
        return {"wall_seconds": self.wall_seconds, "cpu_seconds": self.cpu_seconds, "figure": self.figure, **vars(self)}


def _mean(values: list[float]) -> float | None:
    """Geometric, so that the ratio of two is the speed-up."""
    return math.exp(statistics.fmean(math.log(max(value, 1e-9)) for value in values)) if values else None


@dataclass
class CompareReport(Result):
    """What `compare` found. Print it, or show it in a notebook."""

    command: list[str]
    objective: str
    answer: Answer
    speedup: float | None  # the estimate, above 1 where unspin is better; None where it failed at once
    interval: tuple[float, float] | None  # None with fewer than two pairs
    judgement: Judgement  # of the results under unspin, against stock's
    stock: Runs
    unspin: Runs
    actions: Actions
    pools: list[str]
    copies: int = 1
    ending: Ending = "complete"
    runs: int = 0
    seconds: float = 0.0
    import_seconds: float | None = None  # where imports are much of a run

    @property
    def results(self) -> str:
        """`verify`'s verdict: "identical", "rounding drift", "varies", "wrong" or "unchecked"."""
        return str(judgement_json(self.judgement)["verdict"])

    @property
    def pairs(self) -> int:
        return len(self.unspin.figures)

    @property
    def exit_code(self) -> int:
        return 130 if self.ending == "interrupted" else int(self.judgement.is_wrong)

    def redacted(self) -> Self:
        redactor = Redactor(self.command[:1])
        judgement, actions = redact_judgement(self.judgement), self.actions.redacted(redactor)
        return replace(self, command=redactor.command(self.command), judgement=judgement, actions=actions)

    def to_dict(self) -> dict[str, Any]:
        return {
            "answer": self.answer,
            "speedup": self.speedup,
            "interval": self.interval and dict(zip(("low", "high"), self.interval, strict=True)),
            "results": self.results,
            "judgement": judgement_json(self.judgement),
            "stock": self.stock.to_dict(),
            "unspin": self.unspin.to_dict(),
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
        blocks: list[Block] = [*_speed_verdicts(self), _results_verdict(self)]
        if self.pairs:
            blocks += [_table(self), Paragraph(_explanation(self)), _chart(self)]
        blocks.append(ignored_table([self.judgement]))
        blocks += [Note(f"{warning}.") for warning in self.actions.warnings]
        blocks += [*notes_of([self.judgement]), *import_notes(self.import_seconds), Facts(facts)]
        return Document("unspin compare", blocks)


def _speed_verdicts(report: CompareReport) -> list[Verdict]:
    verdicts = [Verdict("Interrupted: this is from the runs so far.", "warning")] * (report.ending == "interrupted")
    if report.speedup is None:
        return verdicts
    if report.interval is None:
        text = f"No difference can be shown by one pair of runs, which gave {report.speedup:.2f}x."
        return [*verdicts, Verdict(text, "info")]
    low, high = report.interval
    pairs = f"from {counted(report.pairs, 'pair')} of runs"
    interval = f"{CONFIDENCE:.0%} interval {low:.2f}x to {high:.2f}x, {pairs}"
    if report.answer == "faster":
        tone: Literal["good", "info"] = "info" if report.judgement.is_wrong else "good"
        return [*verdicts, Verdict(f"Faster with unspin: a {report.speedup:.2f}x speed-up ({interval}).", tone)]
    if report.answer == "slower":
        return [*verdicts, Verdict(f"Slower with unspin: {report.speedup:.2f}x stock's speed ({interval}).", "warning")]
    shown = " was shown" if _is_wide(report) else ""
    return [*verdicts, Verdict(f"No difference{shown}: {report.speedup:.2f}x ({interval}).", "info")]


def _is_wide(report: CompareReport) -> bool:
    return report.interval is None or max(1 / report.interval[0], report.interval[1]) > _WIDE


def _results_verdict(report: CompareReport) -> Verdict:
    if report.results == "unchecked":
        return Verdict(UNCHECKED, "warning")
    text = f"Results: {summary_of(report.judgement)}."
    if report.results in ("wrong", "rounding drift") and report.actions.count_changed is not False:
        text += " Another thread count can round sums differently; --keep-threads changes none."
    if report.results == "varies":
        return Verdict(text, "info")
    return Verdict(text, "error" if report.judgement.is_wrong else "good", first_difference(report.judgement))


def _explanation(report: CompareReport) -> str:
    """Says no more than the counters and the times show."""
    actions = report.actions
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
    if _is_wide(report):
        remedy = "a longer --time-limit" if report.ending == "time limit" else "longer runs or a quieter machine"
        return f"The interval is too wide to rule out a difference: try {remedy}."
    crowd = " If it shares its CPUs in real use, try --copies 2." if report.copies == 1 else ""
    return f"Why: unspin was at work, but waiting threads cost this program little here.{crowd}"


def _table(report: CompareReport) -> Table:
    is_own_figure = report.objective not in ("seconds", "CPU seconds")
    header = ["", "wall time", "CPU time", *[report.objective] * is_own_figure]
    rows = [
        [name, duration(runs.wall_seconds or 0), duration(round(runs.cpu_seconds or 0, 6))]
        + [f"{runs.figure:.4g}"] * is_own_figure
        for name, runs in _sides(report)
    ]
    return Table("times", "Mean of the runs", header, rows, numeric=(1, 2, 3), brief_rows=len(rows))


def _chart(report: CompareReport) -> Chart:
    series = [
        (name, [Point(pair, figure, f"{name}: {figure:.4g}") for pair, figure in enumerate(runs.figures)])
        for name, runs in _sides(report)
    ]
    pairs = [str(pair + 1) for pair in range(report.pairs)]
    return Chart("runs", "Every run", "pair of runs", report.objective, series, categories=pairs)


def _sides(report: CompareReport) -> list[tuple[str, Runs]]:
    return [("stock", report.stock), ("unspin run", report.unspin)]
