"""Judges one run's lines against those of the reference runs: what repeats there is a result."""

import os
import re
from collections import Counter
from collections.abc import Sequence

from unspin.experiments.results.alignment import Alignment, Groups, column, windows
from unspin.experiments.results.drift import Context, Crowd, Field
from unspin.experiments.results.lines import Line, Reader
from unspin.experiments.results.model import Difference, Judgement, Knowledge, Part, Reason
from unspin.experiments.results.screening import LONG_BYTES, Screen
from unspin.experiments.results.timings import Pace
from unspin.experiments.results.tokens import Token, is_present_time
from unspin.experiments.results.values import Finding, ValueJudge, may_be_result, names_result

_SHOWN_CHARACTERS = 160
# A finished progress bar stands for a series whose steps were drawn over.
_STEP_RATE = re.compile(r"it/s|s/it|s/step")


class TextComparison:
    def __init__(self, knowledge: Knowledge, pace: Pace | None, judgement: Judgement) -> None:
        self._knowledge, self._judgement = knowledge, judgement
        self._values = ValueJudge(knowledge.tolerance, pace)

    def compare(self, references: Sequence[Part], candidate: Part, witnesses: Sequence[tuple[Part, set[int]]]) -> None:
        self._part, self._counts = candidate, [counts for _, counts in witnesses]
        self._has_iterated = False
        references = references if len({part.digest for part in references}) > 1 else references[:1]
        same = [part.digest for part in references] == [candidate.digest]
        parts = [candidate] if same else [candidate, *references, *(part for part, _ in witnesses)]
        tuned, unheard = self._knowledge.tuned, Judgement()
        readers = [Reader(part, tuned, unheard if index else self._judgement) for index, part in enumerate(parts)]
        texts, count, screen = [reader.texts for reader in readers], 0 if same else len(references), None
        if candidate.kind != "log-end" and os.path.getsize(candidate.path) > LONG_BYTES:
            screen = Screen(texts, count, candidate.kind == "csv")
            texts = screen.runs
        runs = [reader.lines(each) for reader, each in zip(readers, texts, strict=True)]
        for found, *others in windows(runs, [part.open_ended for part in parts]):
            self._compare_window(others[:count] or [found], found, others[count:])
            if self._judgement.is_wrong and screen:
                return
        self._judgement.lines_compared += screen.skipped if screen and self._judgement.is_checked else 0
        frames = [reader.last_frame for reader in readers[: 1 + count] if reader.last_frame]
        is_comparable = len({(progress, line.shape) for progress, line in frames}) == 1 and len(frames) > count > 0
        if is_comparable and not candidate.open_ended:
            self._compare_window([[line] for _, line in frames[1:]], [frames[0][1]], [])

    def _compare_window(self, references: list[list[Line]], found: list[Line], witnesses: list[list[Line]]) -> None:
        alignment = Alignment(references)
        groups, self._witnesses = alignment.grouped(found), list(map(alignment.grouped, witnesses))
        turns = {id(line): turn for lines in groups.values() for turn, line in enumerate(lines)}
        fields: dict[str, list[Field]] = {}
        steady = ((key, lines) for key, lines in alignment.groups[0].items() if key not in alignment.unsteady)
        missing = next((line for key, lines in steady for line in lines[len(groups.get(key, ())) :]), None)
        has_nan = any(map(_has_nan, references))
        for key, after, line in alignment.placed(found):
            runs, turn = [run.get(key, []) for run in alignment.groups], turns[id(line)]
            peers = [run[turn] for run in runs if len(run) > turn]
            is_alike = key not in alignment.unsteady or {peer.shape for peer in peers} == {line.shape}
            if len(peers) == len(runs) and is_alike:
                if key not in fields:
                    fields[key] = [Field(runs, groups[key], place) for place in range(len(line.tokens))]
                self._has_iterated |= bool(_STEP_RATE.search(line.text))
                is_data, crowd = self._part.kind in ("csv", "json"), Crowd(peers[0].tokens, line.tokens)
                is_series = len(groups[key]) > 1 or self._has_iterated
                is_later = (turn > 0 and not is_data) or self._has_iterated
                self._values.drift.begin_line(Context(line, turn, is_series, is_later, is_data, crowd))
                self._compare_line(key, turn, peers, line, fields[key])
            elif (is_nan := not has_nan and _has_nan([line])) or not alignment.comes_and_goes(line, after):
                self._judgement.add("wrong", "nan" if is_nan else "text", self._difference(missing, line))
            else:
                self._judgement.ignore(self._part.name, line.where, line.text, "varied")
        if missing:
            self._judgement.add("wrong", "text", self._difference(missing, None))
        pairs = zip(alignment.pinned(references[0]), alignment.pinned(found), strict=False)
        if moved := next(((one, other) for (key, one), (other_key, other) in pairs if key != other_key), None):
            self._judgement.add("wrong", "order", self._difference(*moved))
        if alignment.is_shuffled:
            self._judgement.ignore(self._part.name, "", "", "order")
        if self._part.kind in ("log", "text", "matches"):
            self._look_for_divergence(groups)

    def _look_for_divergence(self, groups: Groups) -> None:
        """A series of results that ends as NaN is wrong even if the reference runs end so too."""
        for lines in groups.values():
            for place, token in enumerate(lines[-1].tokens):
                if token.is_nan and names_result(token) and not all(line.tokens[place].is_nan for line in lines):
                    last = max(turn for turn, line in enumerate(lines) if not line.tokens[place].is_nan)
                    self._judgement.add("wrong", "nan", self._difference(lines[last], lines[last + 1], place))
                elif token.is_nan:
                    self._judgement.note("a value is NaN", f"{self._part.name}, {lines[-1].where}")

    def _compare_line(self, key: str, turn: int, peers: list[Line], line: Line, fields: list[Field]) -> None:
        judgement, is_named = self._judgement, self._part.kind == "matches"
        compared: Counter[bool] = Counter()
        # Decimals go first, since their drift is what may explain a count beside them.
        for place, token in sorted(enumerate(line.tokens), key=lambda entry: "." not in entry[1].text):
            expected = [peer.tokens[place] for peer in peers]
            is_compared = token.kind == "word" or is_named
            why = None if is_compared else self._why_no_result(token, expected, line, fields[place])
            if not why and any(each.text != token.text for each in expected):
                if self._follows_count(key, turn, place, line):
                    why = "threads"
                elif not (finding := self._judge(key, turn, place, expected, line, fields[place])):
                    why = "varied"
                    judgement.results_vary |= may_be_result(token)
                elif finding.verdict != "identical":
                    judgement.results_vary |= finding.verdict == "varies"
                    peer = next(peer for peer in peers if peer.tokens[place].text != token.text)
                    judgement.add(finding.verdict, finding.cause, self._difference(peer, line, place), finding.size)
            if why:
                judgement.ignore(self._part.name, line.where, f"{token.label} {token.text}", why, token.label)
            else:
                compared[token.kind == "word"] += 1
        judgement.values_compared += compared[False]
        judgement.lines_compared += compared[True] == len(line.tokens)

    def _judge(
        self, key: str, turn: int, place: int, expected: list[Token], line: Line, field: Field
    ) -> Finding | None:
        token, is_named = line.tokens[place], self._part.kind == "matches"
        if not is_named and all(each.kind == "timing" for each in (token, *expected)):
            return self._values.judge_quantity(expected[0], token, field)
        others = (run[key][turn].tokens[place] for run in self._witnesses if len(run.get(key, ())) > turn)
        witnessed = [other.text for other in others if other.is_finite]
        return self._values.judge(expected, token, line.text, field, is_named, witnessed)

    def _why_no_result(self, token: Token, expected: list[Token], line: Line, field: Field) -> Reason | None:
        if token.kind in ("timing", "tuned"):
            if any(each.kind != token.kind for each in expected):
                return None
            is_plain = token.kind == "tuned" or _STEP_RATE.search(line.text)
            return token.kind if is_plain or self._values.is_timing(expected, token, field) else None
        return "clock" if all(is_present_time(each, self._knowledge.since) for each in (token, *expected)) else None

    def _follows_count(self, key: str, turn: int, place: int, line: Line) -> bool:
        """Whether each witness printed its own thread count there, or a plural's ending behind that."""
        printed = column([run[key][turn] for run in self._witnesses if len(run.get(key, ())) > turn], place)
        text = line.tokens[place].text
        if len(set(printed)) < 2:
            return False
        if place and {each.rstrip("es") for each in printed} == {text.rstrip("es")}:
            return self._follows_count(key, turn, place - 1, line)
        # It may be part of a word, as in -j4.
        runs = zip(printed, self._counts, strict=False)
        stems = set.intersection(
            *({re.sub(rf"(?<!\d){count}(?!\d)", "#", each) for count in own} for each, own in runs)
        )
        is_decimal = line.tokens[place].kind in ("number", "timing") and not text.isdigit()
        return not is_decimal and any(re.fullmatch(re.escape(stem).replace(r"\#", r"\d+"), text) for stem in stems)

    def _difference(self, expected: Line | None, found: Line | None, place: int | None = None) -> Difference:
        if place is None and expected and found:
            pairs = enumerate(zip(expected.tokens, found.tokens, strict=False))
            place = next((index for index, (one, other) in pairs if one.text != other.text), None)
        (one, one_span), (other, other_span) = _excerpt(expected, place), _excerpt(found, place)
        where = next(line.where for line in (found, expected) if line)
        return Difference(f"{self._part.name}, {where}", one, other, one_span, other_span)


def _excerpt(line: Line | None, place: int | None) -> tuple[str, tuple[int, int] | None]:
    """The line, or its part around a token, and where that token is."""
    if line is None or place is None:
        return line.text[:_SHOWN_CHARACTERS] if line else "(nothing)", None
    token = line.tokens[place]
    start = max(0, min(token.start - _SHOWN_CHARACTERS // 2, len(line.text) - _SHOWN_CHARACTERS))
    return line.text[start : start + _SHOWN_CHARACTERS], (token.start - start, token.end - start)


def _has_nan(lines: list[Line]) -> bool:
    return any(token.is_nan for line in lines for token in line.tokens)
