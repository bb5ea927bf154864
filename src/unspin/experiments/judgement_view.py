"""How the reports of experiments show a judgement: in words, as JSON, and redacted."""

import re
import shlex
from collections.abc import Sequence

import msgspec
from rich.cells import cell_len

from unspin.catalog import POOLS
from unspin.experiments.results.model import MOST_DRIFT, PLACE_MARK, Difference, Ignored, Judgement
from unspin.experiments.results.numbers import exact
from unspin.record.redaction import HIDDEN
from unspin.report.document import Note, Table
from unspin.words import counted, printable

UNCHECKED = (
    "The result is unchecked: nothing but the exit status was left to compare. "
    "Name a result with --check REGEX or --check-file GLOB."
)
# Places that are in our words alone. Any other names a file, a key or a tensor.
_OUR_PLACE = re.compile(
    r"(--check in |the server's )?standard (output|error)( of copy \d+)?(, (line|match) \d+( from the end)?)?"
)
_MOST_TRAINING_DRIFT = 0.05
_CAUSES = {
    "nan": "NaN or infinity",
    "reference-nan": "a number where the reference has NaN or infinity",
    "number": "a large difference",
    "near-zero": "a value near zero changed",
    "whole-number": "a whole number changed",
    "text": "other text",
    "digest": "a digest changed",
    "order": "the same lines in another order",
    "missing": "a result is missing or has another shape",
    "crash": "a crash",
    "hang": "a hang",
    "drift": "more drift than its digits or other counts explain",
    "outlier": "a random value left its usual range",
    "timing": "a steady duration or rate changed",
}
_REASONS = {
    "varied": "it varied between the reference runs",
    "order": "the order of some lines varied between the reference runs",
    "threads": "it follows the thread count",
    "timing": "a duration or rate that the run may have measured",
    "clock": "the time of the run",
    "progress": "progress that is drawn over",
    "message": "a library's note on its own threading",
    "tuned": "the figure or a parameter being measured",
}


def _verdict_of(judgement: Judgement) -> str:
    if not judgement.is_checked and not judgement.is_wrong:
        return "unchecked"
    if judgement.is_unproven:
        return "not shown to be harmless"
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
    lines = [difference.where, f"  expected  {difference.expected}", f"  found     {difference.found}"]
    if difference.found_span:
        before = difference.found[: difference.found_span[0]]
        lines.append(
            f"{'':{12 + cell_len(printable(before))}}{'^' * max(1, cell_len(printable(difference.values[1])))}"
        )
    return "\n".join(lines)


def _notes(judgement: Judgement) -> list[str]:
    if judgement.is_unproven:
        hint = "if that value is no result, name those that are with --check"
        if judgement.cause == "drift":
            hint = f"if you know that drift to be rounding, allow for it with --rtol {MOST_DRIFT}"
        return [*judgement.notes, hint]
    if judgement.is_wrong and judgement.cause == "number" and 0 < (judgement.size or 0) <= _MOST_TRAINING_DRIFT:
        hint = "training can grow rounding to a few percent. If that is what happened, allow for it with --rtol"
        return [*judgement.notes, hint]
    if judgement.cause != "near-zero":
        return judgement.notes
    atol = "X"
    if judgement.difference and judgement.difference.found:
        atol = f"1e{max(exact(value).adjusted() for value in judgement.difference.values if exact(value)) + 2}"
    hint = (
        "a value near zero changed by more than rounding, and nothing shows whether it is a result or a residual. "
        f"If it is a residual, say how small is zero: --atol {atol} --rtol {MOST_DRIFT}"
    )
    return [hint, *judgement.notes]


def _ignored(judgements: Sequence[Judgement | None]) -> list[Ignored]:
    merged: dict[str, Ignored] = {}
    for judgement in filter(None, judgements):
        merged |= {key: entry for key, entry in judgement.ignored.items() if key not in merged}
    return list(merged.values())


def ignored_json(judgements: Sequence[Judgement | None]) -> list[dict[str, object]]:
    return list(map(msgspec.structs.asdict, _ignored(judgements)))


def ignored_table(judgements: Sequence[Judgement | None]) -> Table:
    rows = [[each.example, f"{each.count:,}", each.where, _REASONS[each.reason]] for each in _ignored(judgements)]
    return Table("ignored", "Ignored", ("ignored", "times", "first in", "why"), rows, (1,), brief_rows=len(rows))


def notes_of(judgements: Sequence[Judgement | None]) -> list[Note]:
    notes = dict.fromkeys(note for judgement in judgements if judgement for note in _notes(judgement))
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
    difference = judgement.difference
    return {
        "verdict": judgement.verdict if judgement.is_checked or judgement.is_wrong else "unchecked",
        "cause": judgement.cause,
        "size": judgement.size,
        "difference": difference and {key: getattr(difference, key) for key in ("where", "expected", "found")},
        "value": difference and dict(zip(("expected", "found"), difference.values, strict=True)),
        "notes": list(_notes(judgement)),
        "ignored": ignored_json([judgement]),
    }


def redact_judgement(judgement: Judgement) -> Judgement:
    def place(where: str) -> str:
        return where if _OUR_PLACE.fullmatch(where) else f"in {HIDDEN}"

    difference, notes = judgement.difference, [note.partition(PLACE_MARK)[0] for note in judgement.notes]
    if difference:
        notes += ["--no-redact shows the values that differ"] * bool(judgement.is_wrong and difference.expected)
        is_ours = judgement.cause in ("crash", "hang")
        difference = Difference(difference.where if is_ours else place(difference.where), "", "")
    ignored = {
        str(hash(key)): Ignored(each.reason, place(each.where), HIDDEN, each.count)
        for key, each in judgement.ignored.items()
    }
    return msgspec.structs.replace(judgement, difference=difference, ignored=ignored, notes=notes)
