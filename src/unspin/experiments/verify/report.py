"""What `verify` found, and how its report says it."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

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
from unspin.record.redaction import Redactor
from unspin.report.document import Cell, Document, Facts, Paragraph, Table, Tone, Verdict
from unspin.report.result import Result

# "wrong" is wrong as the user runs it; "fragile" only under a setting that they do not use.
Conclusion = Literal["wrong", "fragile", "unchecked", "varies", "rounding drift", "identical"]
_TONES: dict[str, Tone] = {"identical": "good", "rounding drift": "info", "varies": "info", "wrong": "error"}
_MOVED = ("rounding drift", "wrong")
_FAILURES = ("crash", "hang", "missing")
_HEADLINES = {
    "identical": Verdict("Identical: no setting changed the results.", "good"),
    "rounding drift": Verdict("Rounding drift: threading changes the results by no more than rounding.", "good"),
    "varies": Verdict("Varies from run to run, and no setting moved the results clearly further than that.", "info"),
    "unchecked": Verdict(UNCHECKED, "warning"),
}


@dataclass
class Check:
    """One setting that the command was run under."""

    name: str
    env: dict[str, str]
    judgement: Judgement | None = None  # None where it was not run
    not_exercised: str | None = None  # why the run says nothing about this setting
    evidence: str = ""
    count: int | None = None  # of threads, where that is the setting

    @property
    def is_wrong(self) -> bool:
        return bool(self.judgement and self.judgement.is_wrong)

    @property
    def verdict(self) -> str:
        if self.judgement is None or self.not_exercised:
            return "not exercised"
        return self.judgement.verdict if self.judgement.is_checked or self.is_wrong else "unchecked"


@dataclass
class VerifyReport(Result):
    """What `verify` found. Print it, or show it in a notebook."""

    command: list[str]
    present: Check
    reference: str | None  # the settings that others were judged against
    checks: list[Check]
    pools: list[str]
    runs: int
    interrupted: bool = False
    is_quick: bool = False
    import_seconds: float | None = None  # where imports are much of a run
    threads: int = 1  # the count as the command is run now

    @property
    def advice(self) -> str | None:
        """For results that follow the thread count."""
        moved = (check.judgement for check in self.checks if check.count and check.verdict in _MOVED)
        if self.present.is_wrong or not any(each and each.cause not in _FAILURES for each in moved):
            return None
        return (
            "The results change with the thread count, so a machine with other CPUs gives other bits. "
            f"`unspin run --threads {self.threads}` keeps that count on any machine."
        )

    @property
    def conclusion(self) -> Conclusion:
        if self.present.is_wrong:
            return "wrong"
        if any(check.is_wrong for check in self.checks):
            return "fragile"
        verdicts = {check.verdict for check in (self.present, *self.checks)}
        if self.present.verdict == "unchecked":
            return "unchecked"
        return "varies" if "varies" in verdicts else "rounding drift" if "rounding drift" in verdicts else "identical"

    @property
    def not_exercised(self) -> list[str]:
        """The settings of which the runs say nothing."""
        left_out = ["other thread counts", "dynamic teams"] * self.is_quick + ["the rest"] * self.interrupted
        return [*(check.name for check in self.checks if check.verdict == "not exercised"), *left_out]

    def exit_code(self, strict: bool = False) -> int:
        if self.interrupted:
            return 130
        return int(self.conclusion == "wrong" or (strict and self.conclusion == "fragile"))

    def redacted(self) -> Self:
        redactor = Redactor(self.command[:1])

        def redact(check: Check) -> Check:
            judgement = check.judgement and redact_judgement(check.judgement)
            # An obstacle to preloading names the program.
            reason = check.not_exercised and redactor.text(check.not_exercised)
            return replace(check, env=redactor.variables(check.env), judgement=judgement, not_exercised=reason)

        checks = list(map(redact, self.checks))
        return replace(self, command=redactor.command(self.command), present=redact(self.present), checks=checks)

    def to_dict(self) -> dict[str, Any]:
        def entry(check: Check) -> dict[str, object]:
            evidence = check.not_exercised or check.evidence
            judged = judgement_json(check.judgement)
            return {"name": check.name, "env": check.env, **judged, "verdict": check.verdict, "evidence": evidence}

        return {
            "conclusion": self.conclusion,
            "not_exercised": self.not_exercised,
            "present": entry(self.present),
            "checks": list(map(entry, self.checks)),
            "ignored": ignored_json(self._judgements),
            "advice": self.advice,
            "reference": self.reference,
            "command": self.command,
            "pools": self.pools,
            "runs": self.runs,
            "interrupted": self.interrupted,
            "quick": self.is_quick,
            "import_seconds": self.import_seconds,
        }

    @property
    def _judgements(self) -> list[Judgement | None]:
        return [check.judgement for check in (self.present, *self.checks)]

    def to_document(self) -> Document:
        checks = [self.present, *self.checks]
        rows: list[list[str | Cell]] = [
            [_setting(check), _result(check), check.not_exercised or check.evidence] for check in checks
        ]
        table = Table("settings", "Settings", ("setting", "result", "evidence"), rows, brief_rows=len(rows))
        details = [
            Paragraph(f"{_setting(check)}: first difference", first_difference(check.judgement))
            for check in checks
            if check.judgement and check.judgement.difference and check.verdict not in ("unchecked", "not exercised")
            # What varies anyway differs under every setting, and showing it once is enough.
            if check is self.present or check.verdict != "varies" or self.present.verdict != "varies"
        ]
        facts = common_facts(self.command, self.pools, self.present.judgement)
        facts += [("reference", self.reference or "none could be trusted"), ("runs", str(self.runs))]
        notes = notes_of(self._judgements) + import_notes(self.import_seconds)
        details += [Paragraph(self.advice)] if self.advice else []
        ignored = ignored_table(self._judgements)
        return Document("unspin verify", [*_verdicts(self), table, *details, ignored, *notes, Facts(facts)])


def _verdicts(report: VerifyReport) -> list[Verdict]:
    verdicts = [Verdict("Interrupted: the settings below are all that were tried.", "warning")] * report.interrupted
    if report.conclusion == "wrong":
        remedy = f"The reference is: {report.reference}." if report.reference else "One thread does not cure it."
        return [*verdicts, Verdict(f"Wrong as you run it. {remedy}", "error")]
    if report.conclusion == "fragile":
        names = ", ".join(check.name for check in report.checks if check.is_wrong)
        text = f"Fragile: the results change under a setting that you don't use: {names}."
        if all(check.judgement.is_unproven for check in report.checks if check.judgement and check.is_wrong):
            text += " The change could not be shown to be harmless."
        return [*verdicts, Verdict(text, "warning")]
    if report.not_exercised and report.conclusion != "unchecked":
        held = ", ".join(check.name for check in report.checks if check.verdict != "not exercised")
        start = _HEADLINES[report.conclusion].text
        if report.conclusion == "identical":
            start = f"Partly checked: the results stayed the same {f'under {held}' if held else 'from run to run'}."
        return [*verdicts, Verdict(f"{start} Not exercised: {', '.join(report.not_exercised)}.", "info")]
    return [*verdicts, _HEADLINES[report.conclusion]]


def _setting(check: Check) -> str:
    variables = " ".join(f"{name}={value}" for name, value in check.env.items())
    return f"{check.name} ({variables})" if variables else check.name


def _result(check: Check) -> Cell:
    if check.judgement is None or check.not_exercised:
        return Cell("not exercised")
    return Cell(summary_of(check.judgement), _TONES.get(check.verdict, "warning"))
