"""What the report of `tune` says."""

import shlex

from unspin.experiments.presenting import wording
from unspin.experiments.presenting.document import Document, Statement
from unspin.experiments.presenting.plots import scaling_plots
from unspin.experiments.tune.intervals import CONFIDENCE
from unspin.experiments.tune.report import Candidate, TuneReport

_SHOWN_REJECTIONS = 5
_ENDINGS = {
    "interrupted": "Interrupted. The same command with --resume goes on from here.",
    "time limit": "The time limit ended the search early. The same command with --resume goes on from here.",
}


def document(report: TuneReport) -> Document:
    rejections = [
        Statement(f"Rejected: {each.settings.describe()}", "", wording.first_difference(each.judgement))
        for each in report.rejected[:_SHOWN_REJECTIONS]
        if each.judgement and each.judgement != report.present
    ]
    facts = wording.common_facts(report.command, report.pools, report.baseline.judgement if report.baseline else None)
    if report.copies > 1:
        facts.append(("copies", f"{report.copies} at once"))
    return Document(
        "unspin tune",
        _verdicts(report),
        ["settings", report.objective, "speedup", "runs", "result"],
        list(map(_row, report.candidates)),
        numeric_columns=(1, 2, 3),
        plots=scaling_plots(report.candidates, report.objective),
        details=[*_advice(report), *rejections, *wording.notes_of([each.judgement for each in report.candidates])],
        facts=[*facts, ("runs", f"{report.runs} in {report.seconds:.0f} s")],
    )


def _verdicts(report: TuneReport) -> list[Statement]:
    verdicts = []
    if report.present.is_wrong:
        text = f"Your present settings are {wording.summary_of(report.present)}."
        verdicts.append(Statement(text, "error", wording.first_difference(report.present)))
    if report.ending in _ENDINGS:
        verdicts.append(Statement(_ENDINGS[report.ending], "warning"))
    verdicts.append(_recommendation(report))
    return verdicts + [Statement(wording.UNCHECKED, "warning")] * (not report.is_checked)


def _recommendation(report: TuneReport) -> Statement:
    if report.best is None or report.baseline is None:
        return Statement("No settings gave a result to trust, so none are recommended.", "error")
    interval = ""
    if report.interval:
        low, high = report.interval
        interval = f" ({CONFIDENCE:.0%} interval {low:.2f}x to {high:.2f}x, from {report.pairs} fresh pairs of runs)"
    best, baseline = report.best.settings, report.baseline.settings
    is_own = not (baseline.unset or baseline.env)
    if report.improved:
        start = "your settings" if is_own else baseline.describe()
        return Statement(f"Best: {best.describe()}: a {report.speedup:.2f}x speedup over {start}{interval}.", "good")
    reason = "no gain has been confirmed" if report.ending != "complete" else "nothing else was better beyond noise"
    if is_own:
        return Statement(f"Keep what you have: {reason}{interval}.", "good")
    why = (
        "" if report.present.is_wrong else " Dynamic teams are never recommended: they shrink with the machine's load."
    )
    return Statement(f"Best: {best.describe()}; {reason}{interval}.{why}", "good")


def _advice(report: TuneReport) -> list[Statement]:
    if report.best is None or not (report.best.env or report.best.settings.unset or report.improved):
        return []
    settings = report.best.settings
    lines = [f"unset {name}" for name in settings.unset if name not in report.best.env]
    lines += [f"export {name}={shlex.quote(value)}" for name, value in report.best.env.items()]
    advice = [Statement("To apply it, use --save and `unspin run`, or these variables:", "", "\n".join(lines))]
    if settings.unset:
        advice.append(Statement(f"Your own variables win over a saved config, so unset {', '.join(settings.unset)}."))
    if settings.placement:
        advice.append(Statement(f"No variable gives the placement {settings.placement}: it needs `unspin run`."))
    if settings.params:
        advice.append(Statement(f"Put these in your command: {', '.join(map('='.join, settings.params))}."))
    return advice


def _row(candidate: Candidate) -> list[Statement]:
    judgement = candidate.judgement
    if judgement is None:
        result = Statement(f"stopped early, after {candidate.seconds:.3g} s")
    elif candidate.status == "rejected":
        result = Statement(f"rejected: {wording.summary_of(judgement)}", "error")
    else:
        result = Statement(wording.summary_of(judgement))
    return [
        Statement(candidate.settings.describe(), "good" if candidate.status == "best" else ""),
        Statement(f"{candidate.figure:.4g}" if candidate.figure else ""),
        Statement("baseline" if candidate.is_baseline else f"{candidate.speedup:.2f}x" if candidate.speedup else ""),
        Statement(str(max(1, len(candidate.figures)))),
        result,
    ]


def as_json(report: TuneReport) -> dict[str, object]:
    return {
        "best": report.best and _candidate_json(report.best),
        "speedup": report.speedup,
        "improved": report.improved,
        "interval": report.interval and dict(zip(("low", "high"), report.interval, strict=True), pairs=report.pairs),
        "present": wording.judgement_json(report.present),
        "checked": report.is_checked,
        "rejected": list(map(_candidate_json, report.rejected)),
        "candidates": list(map(_candidate_json, report.candidates)),
        "objective": report.objective,
        "ending": report.ending,
        "command": report.command,
        "pools": report.pools,
        "copies": report.copies,
        "runs": report.runs,
        "seconds": report.seconds,
    }


def _candidate_json(candidate: Candidate) -> dict[str, object]:
    settings = candidate.settings
    return {
        "name": settings.describe(),
        "status": candidate.status,
        "baseline": candidate.is_baseline,
        "env": candidate.env,
        "unset": settings.unset,
        "threads": candidate.threads,
        "runtime": settings.config().runtime,
        "placement": settings.placement,
        "params": dict(settings.params),
        "figure": candidate.figure,
        "figures": candidate.figures,
        "speedup": candidate.speedup,
        **wording.judgement_json(candidate.judgement),
    }
