"""Takes the program's arguments, output and file names out of a report."""

import re

from msgspec.structs import replace

from unspin.experiments.results.model import Difference, Judgement
from unspin.experiments.tune.report import Candidate, TuneReport
from unspin.experiments.verify.report import Check, VerifyReport
from unspin.record.privacy import HIDDEN, file_name, redact_command, redact_text

# Places that are in our words alone. Any other names a file, a key or a tensor.
_OUR_PLACE = re.compile(r"(--check in )?standard (output|error)( of copy \d+)?(, (line|match) \d+( from the end)?)?")
_NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?")


def redact_verify(report: VerifyReport) -> VerifyReport:
    def check(each: Check) -> Check:
        # An obstacle to preloading names the program.
        reason = each.not_exercised and redact_text(each.not_exercised, [file_name(report.command[0])])
        judgement = each.judgement and _judgement(each.judgement)
        return replace(each, env=_variables(each.env), judgement=judgement, not_exercised=reason)

    command = list(redact_command(report.command))
    return replace(report, command=command, present=check(report.present), checks=list(map(check, report.checks)))


def redact_tune(report: TuneReport) -> TuneReport:
    aliases: dict[str, str] = {}

    def value(text: str) -> str:
        return text if _NUMBER.fullmatch(text) else aliases.setdefault(text, f"<value {len(aliases) + 1}>")

    def candidate(each: Candidate) -> Candidate:
        settings = replace(each.settings, params=tuple((name, value(text)) for name, text in each.settings.params))
        judgement = each.judgement and _judgement(each.judgement)
        return replace(each, settings=settings, env=_variables(each.env), judgement=judgement)

    return replace(
        report,
        command=list(redact_command(report.command)),
        present=_judgement(report.present),
        baseline=report.baseline and candidate(report.baseline),
        best=report.best and candidate(report.best),
        candidates=list(map(candidate, report.candidates)),
        config=None,
    )


def _variables(variables: dict[str, str]) -> dict[str, str]:
    return {
        name: ":".join(map(file_name, value.split(":"))) if name == "LD_PRELOAD" else redact_text(value)
        for name, value in variables.items()
    }


def _judgement(judgement: Judgement) -> Judgement:
    difference = judgement.difference
    if difference:
        is_ours = judgement.cause in ("crash", "hang") or _OUR_PLACE.fullmatch(difference.where)
        difference = Difference(difference.where if is_ours else f"in {HIDDEN}", "", "")
    return replace(judgement, difference=difference, unexplained_digest=None, notes=[])
