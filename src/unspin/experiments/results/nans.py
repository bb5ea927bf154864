"""Notes every NaN in a run's output, also in what is not compared: standard error, and frames that are drawn over."""

import re

import msgspec

from unspin.experiments.results.model import Difference, Judgement, Part, Results
from unspin.experiments.results.tokens import without_escapes

# Each begins with plain text, which the engine skips to quickly. An endless rate is a timing of zero.
_END = rb"(?![\w-]|\.\w|/(?![-\d]|nan|inf))"
_NUMPYS_WARNING = b"invalid value encountered"
_SIGNS = tuple(map(re.compile, (rb"nan(?:m?s|j)?" + _END, rb"inf(?:inity)?" + _END + rb"(?! ?\w*/s)", _NUMPYS_WARNING)))
# After these it is part of a word or a path.
_JOINED = re.compile(r"(?:[\w.]|\w-|(?<!\d)/)$")
_LABEL = re.compile(r"([^\W\d]+)[\W\d]*$")
_CONTEXT_BYTES = 80
_MOST_SIGHTINGS = 20_000
_NO_SIGHTING = "(no NaN or infinity there)"


class Sighting(msgspec.Struct):
    before: str
    value: str
    shown: int = 0  # how often it stayed on the screen


class NanWatch:
    """Sightings are told apart by the word before them."""

    def __init__(self) -> None:
        self._sightings: dict[str, Sighting] = {}
        self._left = _MOST_SIGHTINGS

    def add(self, lines: bytes) -> None:
        lowered = lines.lower() if self._left else b""
        for sign in _SIGNS:
            for match in sign.finditer(lowered):
                if not self._left:
                    return
                self._note(lines, *match.span())

    def _note(self, lines: bytes, start: int, end: int) -> None:
        raw = re.split(rb"[\r\n\x08]", lines[max(0, start - _CONTEXT_BYTES) : start])[-1]
        before = without_escapes(raw.decode(errors="ignore"))
        value = lines[start:end].decode()
        if _JOINED.search(before) or value == "infinity":  # numbers are spelt with a capital, and prose is not
            return
        self._left -= 1
        is_drawn_over = re.search(rb"^[^\n]*[\r\x08][^\r\n]", lines[end : end + 1000])
        if is_drawn_over and value.lower() == "inf":  # the usual start of a best value, or of a time left
            return
        label = word[1] if (word := _LABEL.search(before)) else ""
        sighting = self._sightings.setdefault(f"{label} {value.lower()}", Sighting(before, value))
        # How often a bar is left behind follows the clock.
        is_frame = b"\r" in lines[max(0, start - 1000) : start].rpartition(b"\n")[2]
        # Each worker warns once, and only of what its own thread computed, so only a new warning means anything.
        if not is_drawn_over and not (is_frame and sighting.shown) and lines[start:end] != _NUMPYS_WARNING:
            sighting.shown += 1

    def save(self, name: str, open_ended: bool) -> Results:
        # So few that the part holds them itself.
        sightings = msgspec.json.encode(self._sightings).decode()
        return {f"NaNs in {name}": Part(name, "nans", sightings, open_ended=open_ended)}


def compare_nans(references: list[Part], candidate: Part, judgement: Judgement) -> None:
    found, *known = (msgspec.json.decode(part.digest, type=dict[str, Sighting]) for part in (candidate, *references))
    is_whole = not any(part.open_ended for part in (candidate, *references))
    for label, sighting in found.items():
        counts = [run[label].shown if label in run else 0 for run in known]
        is_more = sighting.shown > min(counts) and (len(set(counts)) == 1 or not min(counts))
        if not any(label in run for run in known) or (is_whole and is_more):
            text, span = _excerpt(sighting)
            judgement.add("wrong", "nan", Difference(candidate.name, _NO_SIGHTING, text, None, span))
    for label, sighting in (entry for run in known for entry in run.items()):
        if is_whole and sighting.shown and label not in found:
            text, span = _excerpt(sighting)
            judgement.add("wrong", "reference-nan", Difference(candidate.name, text, _NO_SIGHTING, span))


def _excerpt(sighting: Sighting) -> tuple[str, tuple[int, int]]:
    text = sighting.before + sighting.value
    return text, (len(sighting.before), len(text))
