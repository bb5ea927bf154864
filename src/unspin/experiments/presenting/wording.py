"""Words and JSON for a judgement, as both reports show it."""

import shlex
from collections.abc import Sequence

import msgspec

from unspin.catalog import POOLS
from unspin.experiments.presenting.document import Statement, Tone
from unspin.experiments.results.model import Judgement

UNCHECKED = (
    "The result is unchecked: nothing but the exit status was left to compare. "
    "Name a result with --check REGEX or --check-file GLOB."
)
TONES: dict[str, Tone] = {"identical": "good", "rounding drift": "info", "varies": "info", "wrong": "error"}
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


def verdict_of(judgement: Judgement) -> str:
    if not judgement.is_checked and not judgement.is_wrong:
        return "unchecked"
    return "varies from run to run" if judgement.verdict == "varies" else judgement.verdict


def summary_of(judgement: Judgement) -> str:
    """The verdict, with its cause and its size."""
    if judgement.cause is None or verdict_of(judgement) == "unchecked":
        return verdict_of(judgement)
    size = f"relative size {judgement.size:.2g}" if judgement.size else "size unknown" * (judgement.cause == "digest")
    cause = _CAUSES[judgement.cause] if judgement.is_wrong or judgement.cause in ("digest", "order") else ""
    reasons = ", ".join(filter(None, (cause, size)))
    return f"{verdict_of(judgement)} ({reasons})" if reasons else verdict_of(judgement)


def first_difference(judgement: Judgement) -> str:
    if (difference := judgement.difference) is None:
        return ""
    if not difference.expected:
        return "\n".join(filter(None, (difference.where, difference.found)))
    return f"{difference.where}\n  expected  {difference.expected}\n  found     {difference.found}"


def notes_of(judgements: Sequence[Judgement | None]) -> list[Statement]:
    notes = dict.fromkeys(note for judgement in judgements if judgement for note in judgement.notes)
    return [Statement(f"Note: {note}.") for note in list(notes)[:5]]


def common_facts(command: Sequence[str], pools: Sequence[str], judgement: Judgement | None) -> list[tuple[str, str]]:
    facts = [("command", shlex.join(command)), ("pools", ", ".join(POOLS[name].title for name in pools) or "none seen")]
    if judgement and judgement.is_checked:
        counts = ((judgement.values_compared, "value"), (judgement.lines_compared, "line of text"))
        amounts = [f"{count:,} {noun if count == 1 else _plural(noun)}" for count, noun in counts if count]
        facts.append(("compared", f"the exit status, {' and '.join(amounts)}"))
    return facts


def _plural(noun: str) -> str:
    first, space, rest = noun.partition(" ")
    return f"{first}s{space}{rest}"


def judgement_json(judgement: Judgement | None) -> dict[str, object]:
    if judgement is None:
        return {"verdict": None}
    return {
        "verdict": judgement.verdict if judgement.is_checked or judgement.is_wrong else "unchecked",
        "cause": judgement.cause,
        "size": judgement.size,
        "difference": judgement.difference and msgspec.structs.asdict(judgement.difference),
        "notes": judgement.notes,
    }
