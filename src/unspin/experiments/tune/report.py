"""What `tune` found, and how its report says it."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import msgspec

from unspin.errors import UnspinError
from unspin.experiments.judgement_view import (
    UNCHECKED,
    common_facts,
    first_difference,
    ignored_json,
    ignored_table,
    import_notes,
    judgement_json,
    notes_of,
    redact_judgement,
    summary_of,
)
from unspin.experiments.results.model import Judgement
from unspin.experiments.stopping import CONFIDENCE
from unspin.experiments.trial.settings import Settings
from unspin.plan.config import Config
from unspin.plan.config_search import FILE_NAME
from unspin.record.redaction import Redactor
from unspin.report.document import Block, Cell, Chart, Document, Facts, Paragraph, Point, Table, Verdict
from unspin.report.result import Result

Status = Literal["best", "measured", "stopped early", "rejected"]
Ending = Literal["complete", "time limit", "interrupted"]
_NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?")
_SHOWN_REJECTIONS = 5
_ENDINGS = {
    "interrupted": "Interrupted. The same command with --resume goes on from here.",
    "time limit": "The time limit ended the search early. The same command with --resume goes on from here.",
}


@dataclass
class Candidate:
    settings: Settings
    status: Status
    threads: int  # the count that pools start with
    env: dict[str, str]  # the variables that give these settings without the launcher
    figures: list[float]  # the objective, run by run
    figure: float | None  # their median
    speedup: float | None  # over the baseline, from those medians
    judgement: Judgement | None  # the gravest of its runs; None where none finished
    seconds: float = 0.0  # the length of a run
    is_baseline: bool = False


@dataclass
class TuneReport(Result):
    """What `tune` found. Print it, or show it in a notebook."""

    command: list[str]
    objective: str
    pools: list[str]
    copies: int
    present: Judgement  # of the user's own settings, against the reference
    baseline: Candidate | None  # what gains are measured from: the user's settings, or those made safe
    best: Candidate | None  # None where no settings gave a result to trust
    candidates: list[Candidate]  # ranked
    config: Config | None = None  # gives `best` under `unspin run`
    speedup: float = 1.0  # exactly 1 unless fresh runs confirmed a gain
    interval: tuple[float, float] | None = None  # of the challenger's speedup, whether or not it won
    pairs: int = 0
    ending: Ending = "complete"
    is_checked: bool = True
    runs: int = 0
    seconds: float = 0.0
    import_seconds: float | None = None  # where imports are much of a run

    @property
    def improved(self) -> bool:
        return bool(self.best and not self.best.is_baseline)

    @property
    def rejected(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate.status == "rejected"]

    @property
    def exit_code(self) -> int:
        return 130 if self.ending == "interrupted" else int(self.best is None)

    def save(self, path: str | os.PathLike[str] = FILE_NAME) -> list[str]:
        """Writes the best settings where `unspin run` reads them, beside the user's own. Returns what it did."""
        from unspin.plan.config_editing import ConfigFile

        if self.best is None:
            raise UnspinError("no settings gave a result to trust, so there is nothing to save", 1)
        if self.config is None:
            raise UnspinError("a redacted report has lost its settings: save the one that `tune` returned")
        file, settings = ConfigFile(path), self.best.settings
        if not (self.improved or settings.unset or settings.env or file.is_outdated_by(self.config)):
            return [f"{file.source} stays as it is. These runs did not use it: `unspin compare` measures it"]
        return file.save(self.config)

    def redacted(self) -> Self:
        redactor = Redactor(self.command[:1])

        def redact(candidate: Candidate) -> Candidate:
            params = tuple(
                (name, value if _NUMBER.fullmatch(value) else redactor.placeholder(value))
                for name, value in candidate.settings.params
            )
            return replace(
                candidate,
                settings=msgspec.structs.replace(candidate.settings, params=params),
                env=redactor.variables(candidate.env),
                judgement=candidate.judgement and redact_judgement(candidate.judgement),
            )

        return replace(
            self,
            command=redactor.command(self.command),
            present=redact_judgement(self.present),
            baseline=self.baseline and redact(self.baseline),
            best=self.best and redact(self.best),
            candidates=list(map(redact, self.candidates)),
            config=None,
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "best": self.best and _candidate_json(self.best),
            "speedup": self.speedup,
            "improved": self.improved,
            "interval": self.interval and dict(zip(("low", "high"), self.interval, strict=True), pairs=self.pairs),
            "present": judgement_json(self.present),
            "checked": self.is_checked,
            "rejected": list(map(_candidate_json, self.rejected)),
            "candidates": list(map(_candidate_json, self.candidates)),
            "ignored": ignored_json([each.judgement for each in self.candidates]),
            "objective": self.objective,
            "ending": self.ending,
            "command": self.command,
            "pools": self.pools,
            "copies": self.copies,
            "runs": self.runs,
            "seconds": self.seconds,
            "import_seconds": self.import_seconds,
        }

    def to_document(self) -> Document:
        header, rows = ("settings", self.objective, "speedup", "runs", "result"), list(map(_row, self.candidates))
        table = Table("candidates", "Candidates", header, rows, numeric=(1, 2, 3), brief_rows=len(rows))
        rejections = [
            Paragraph(f"Rejected: {each.settings.describe()}", first_difference(each.judgement))
            for each in self.rejected[:_SHOWN_REJECTIONS]
            if each.judgement and each.judgement != self.present
        ]
        facts = common_facts(self.command, self.pools, self.baseline.judgement if self.baseline else None)
        if self.copies > 1:
            facts.append(("copies", f"{self.copies} at once"))
        facts.append(("runs", f"{self.runs} in {self.seconds:.0f} s"))
        notes = notes_of([each.judgement for each in self.candidates]) + import_notes(self.import_seconds)
        ignored = ignored_table([each.judgement for each in self.candidates])
        details: list[Block] = [*_advice(self), *rejections, ignored]
        return Document("unspin tune", [*_verdicts(self), table, *_charts(self), *details, *notes, Facts(facts)])


def _verdicts(report: TuneReport) -> list[Verdict]:
    verdicts = []
    if report.present.is_wrong:
        text = f"Your present settings are {summary_of(report.present)}."
        verdicts.append(Verdict(text, "error", first_difference(report.present)))
    if report.ending in _ENDINGS:
        verdicts.append(Verdict(_ENDINGS[report.ending], "warning"))
    verdicts.append(_recommendation(report))
    return verdicts + [Verdict(UNCHECKED, "warning")] * (not report.is_checked)


def _recommendation(report: TuneReport) -> Verdict:
    if report.best is None or report.baseline is None:
        return Verdict("No settings gave a result to trust, so none are recommended.", "error")
    interval = ""
    if report.interval:
        low, high = report.interval
        interval = f" ({CONFIDENCE:.0%} interval {low:.2f}x to {high:.2f}x, from {report.pairs} fresh pairs of runs)"
    best, baseline = report.best.settings, report.baseline.settings
    is_own = not (baseline.unset or baseline.env)
    if report.improved:
        start = "your settings" if is_own else baseline.describe()
        return Verdict(f"Best: {best.describe()}: a {report.speedup:.2f}x speedup over {start}{interval}.", "good")
    reason = "no gain has been confirmed" if report.ending != "complete" else "nothing else was better beyond noise"
    if is_own:
        return Verdict(f"Keep what you have: {reason}{interval}.", "good")
    why = (
        "" if report.present.is_wrong else " Dynamic teams are never recommended: they shrink with the machine's load."
    )
    return Verdict(f"Best: {best.describe()}; {reason}{interval}.{why}", "good")


def _advice(report: TuneReport) -> list[Paragraph]:
    if report.best is None or not (report.best.env or report.best.settings.unset or report.improved):
        return []
    settings = report.best.settings
    lines = [f"unset {name}" for name in settings.unset if name not in report.best.env]
    lines += [f"export {name}={shlex.quote(value)}" for name, value in report.best.env.items()]
    advice = [Paragraph("To apply it, use --save and `unspin run`, or these variables:", "\n".join(lines))]
    if settings.unset:
        advice.append(Paragraph(f"Your own variables win over a saved config, so unset {', '.join(settings.unset)}."))
    if settings.placement:
        advice.append(Paragraph(f"No variable gives the placement {settings.placement}: it needs `unspin run`."))
    if settings.params:
        advice.append(Paragraph(f"Put these in your command: {', '.join(map('='.join, settings.params))}."))
    return advice


def _row(candidate: Candidate) -> list[Cell]:
    judgement = candidate.judgement
    if judgement is None:
        result = Cell(f"stopped early, after {candidate.seconds:.3g} s")
    elif candidate.status == "rejected":
        result = Cell(f"rejected: {summary_of(judgement)}", "error")
    else:
        result = Cell(summary_of(judgement))
    return [
        Cell(candidate.settings.describe(), "good" if candidate.status == "best" else ""),
        Cell(f"{candidate.figure:.4g}" if candidate.figure else ""),
        Cell("baseline" if candidate.is_baseline else f"{candidate.speedup:.2f}x" if candidate.speedup else ""),
        Cell(str(max(1, len(candidate.figures)))),
        result,
    ]


def _charts(report: TuneReport) -> Iterator[Chart]:
    """The objective against the thread count, and against each of the user's parameters."""
    measured = [each for each in report.candidates if each.figure]
    baseline = next((("baseline", each.figure) for each in measured if each.is_baseline and each.figure), None)
    for number, param in enumerate([None, *dict(measured[0].settings.params)] if measured else []):
        places = [_place(each, param) for each in measured]
        categories = sorted({place for place, _ in places}, key=lambda text: (len(text), text))
        curves = defaultdict(list)
        for each, (place, others) in zip(measured, places, strict=True):
            label = f"{each.settings.describe()}: {each.figure:.4g}"
            point = Point(categories.index(place), each.figure or 0, label, is_hollow=each.status == "rejected")
            curves[others.describe()].append(point)
        # Only a few are drawn, so lone points go last. The table has them all.
        series = sorted(((name, sorted(points)) for name, points in curves.items()), key=lambda one: len(one[1]) == 1)
        axis, caption = param or "threads", "A hollow point was rejected for its result."
        title = f"Scaling with {axis}"
        yield Chart(f"scaling-{number}", title, axis, report.objective, series, baseline, categories, caption=caption)


def _place(candidate: Candidate, param: str | None) -> tuple[str, Settings]:
    """Its value of `param`, or else its thread count, and the rest of its settings."""
    if param is None:
        return str(candidate.threads), msgspec.structs.replace(candidate.settings, threads=None)
    params = dict(candidate.settings.params)
    value = params.pop(param)
    return value, msgspec.structs.replace(candidate.settings, params=tuple(params.items()), threads=candidate.threads)


def _candidate_json(candidate: Candidate) -> dict[str, object]:
    settings = candidate.settings
    return {
        "name": settings.describe(),
        "status": candidate.status,
        "baseline": candidate.is_baseline,
        "env": candidate.env,
        "unset": list(settings.unset),
        "threads": candidate.threads,
        "runtime": settings.config().runtime,
        "placement": settings.placement,
        "params": dict(settings.params),
        "figure": candidate.figure,
        "figures": candidate.figures,
        "speedup": candidate.speedup,
        **judgement_json(candidate.judgement),
    }
