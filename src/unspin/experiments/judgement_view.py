"""How the reports of experiments show a judgement: in words, as JSON, and redacted."""

import re
import shlex
from collections.abc import Sequence

import msgspec

from unspin.catalog import POOLS
from unspin.experiments.results.model import Difference, Judgement
from unspin.record.redaction import HIDDEN
from unspin.report.document import Note
from unspin.words import counted

UNCHECKED = (
    "The result is unchecked: nothing but the exit status was left to compare. "
    "Name a result with --check REGEX or --check-file GLOB."
)
# Places that are in our words alone. Any other names a file, a key or a tensor.
_OUR_PLACE = re.compile(r"(--check in )?standard (output|error)( of copy \d+)?(, (line|match) \d+( from the end)?)?")
_CAUSES = {
    "nan": "NaN or infinity",
    "reference-nan": "a number where the reference has NaN or infinity",
    "number": "a large difference",
    "whole-number": "a whole number changed",
    "text": "other text",
    "digest": "a digest changed",
    "order": "the same lines in another order",
    "missing": "a result is missing or has another shape",
    "crash": "a crash",
    "hang": "a hang",
}


def _verdict_of(judgement: Judgement) -> str:
    if not judgement.is_checked and not judgement.is_wrong:
        return "unchecked"
    return "varies from run to run" if judgement.verdict == "varies" else judgement.verdict


def summary_of(judgement: Judgement) -> str:
    """The verdict, with its cause and its size."""
    if judgement.cause is None or _verdict_of(judgement) == "unchecked":
        return _verdict_of(judgement)
    size = f"relative size {judgement.size:.2g}" if judgement.size else "size unknown" * (judgement.cause == "digest")
    cause = _CAUSES[judgement.cause] if judgement.is_wrong or judgement.cause in ("digest", "order") else ""
    reasons = ", ".join(filter(None, (cause, size)))
    return f"{_verdict_of(judgement)} ({reasons})" if reasons else _verdict_of(judgement)


def first_difference(judgement: Judgement) -> str:
    if (difference := judgement.difference) is None:
        return ""
    if not difference.expected:
        return "\n".join(filter(None, (difference.where, difference.found)))
    return f"{difference.where}\n  expected  {difference.expected}\n  found     {difference.found}"


def notes_of(judgements: Sequence[Judgement | None]) -> list[Note]:
    notes = dict.fromkeys(note for judgement in judgements if judgement for note in judgement.notes)
    return [Note(f"{note}.") for note in list(notes)[:5]]


def import_notes(seconds: float | None) -> list[Note]:
    if not seconds:
        return []
    return [
        Note(
            f"Imports took {seconds:.1f} s or more, much of a run. --ready REGEX measures from a line that the "
            "program prints after them, and --until REGEX sets the line at which a run ends."
        )
    ]


def common_facts(command: Sequence[str], pools: Sequence[str], judgement: Judgement | None) -> list[tuple[str, str]]:
    facts = [("command", shlex.join(command)), ("pools", ", ".join(POOLS[name].title for name in pools) or "none seen")]
    if judgement and judgement.is_checked:
        counts = ((judgement.values_compared, "value", ""), (judgement.lines_compared, "line of text", "lines of text"))
        amounts = [counted(count, singular, plural) for count, singular, plural in counts if count]
        facts.append(("compared", f"the exit status, {' and '.join(amounts)}"))
    return facts


def judgement_json(judgement: Judgement | None) -> dict[str, object]:
    if judgement is None:
        return {"verdict": None}
    return {
        "verdict": judgement.verdict if judgement.is_checked or judgement.is_wrong else "unchecked",
        "cause": judgement.cause,
        "size": judgement.size,
        "difference": judgement.difference and msgspec.structs.asdict(judgement.difference),
        "notes": list(judgement.notes),
    }


def redact_judgement(judgement: Judgement) -> Judgement:
    difference = judgement.difference
    if difference:
        is_ours = judgement.cause in ("crash", "hang") or _OUR_PLACE.fullmatch(difference.where)
        difference = Difference(difference.where if is_ours else f"in {HIDDEN}", "", "")
    return msgspec.structs.replace(judgement, difference=difference, unexplained_digest=None, notes=[])
