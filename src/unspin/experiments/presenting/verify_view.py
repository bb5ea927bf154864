"""What the report of `verify` says."""

from unspin.experiments.presenting import wording
from unspin.experiments.presenting.document import Document, Statement
from unspin.experiments.verify.report import Check, VerifyReport

_HEADLINES = {
    "identical": Statement("Identical: no setting that was exercised changed the results.", "good"),
    "rounding drift": Statement("Rounding drift: threading changes the results by no more than rounding.", "good"),
    "varies": Statement("Varies from run to run, and no setting moved the results clearly further than that.", "info"),
    "unchecked": Statement(wording.UNCHECKED, "warning"),
}


def document(report: VerifyReport) -> Document:
    checks = [report.present, *report.checks]
    details = [
        Statement(f"{_setting(check)}: first difference", "", wording.first_difference(check.judgement))
        for check in checks
        if check.judgement and check.judgement.difference and check.verdict not in ("unchecked", "not exercised")
        # What varies anyway differs under every setting, and showing it once is enough.
        if check is report.present or check.verdict != "varies" or report.present.verdict != "varies"
    ]
    facts = wording.common_facts(report.command, report.pools, report.present.judgement)
    return Document(
        "unspin verify",
        _verdicts(report),
        ["setting", "result", "evidence"],
        [
            [Statement(_setting(check)), _result(check), Statement(check.not_exercised or check.evidence)]
            for check in checks
        ],
        details=details + wording.notes_of([check.judgement for check in checks]),
        facts=[*facts, ("reference", report.reference or "none could be trusted"), ("runs", str(report.runs))],
    )


def _verdicts(report: VerifyReport) -> list[Statement]:
    verdicts = [Statement("Interrupted: the settings below are all that were tried.", "warning")] * report.interrupted
    if report.conclusion == "wrong":
        remedy = f"The reference is: {report.reference}." if report.reference else "One thread does not cure it."
        return [*verdicts, Statement(f"Wrong as you run it. {remedy}", "error")]
    if report.conclusion == "fragile":
        names = ", ".join(check.name for check in report.checks if check.is_wrong)
        return [
            *verdicts,
            Statement(f"Fragile: the results change under a setting that you don't use: {names}.", "warning"),
        ]
    return [*verdicts, _HEADLINES[report.conclusion]]


def _setting(check: Check) -> str:
    variables = " ".join(f"{name}={value}" for name, value in check.env.items())
    return f"{check.name} ({variables})" if variables else check.name


def _result(check: Check) -> Statement:
    if check.judgement is None or check.not_exercised:
        return Statement("not exercised")
    return Statement(wording.summary_of(check.judgement), wording.TONES.get(check.verdict, "warning"))


def as_json(report: VerifyReport) -> dict[str, object]:
    def entry(check: Check) -> dict[str, object]:
        evidence = check.not_exercised or check.evidence
        judged = wording.judgement_json(check.judgement)
        return {"name": check.name, "env": check.env, **judged, "verdict": check.verdict, "evidence": evidence}

    return {
        "conclusion": report.conclusion,
        "present": entry(report.present),
        "checks": list(map(entry, report.checks)),
        "reference": report.reference,
        "command": report.command,
        "pools": report.pools,
        "runs": report.runs,
        "interrupted": report.interrupted,
    }
