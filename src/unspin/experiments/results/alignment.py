"""Lines up several runs' lines, so that a value is compared with the same value of the others."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from unspin.experiments.results import numbers
from unspin.experiments.results.lines import Line

# Bounds the memory that one run's window takes, counted in tokens and in lines of ordinary length.
_WINDOW_WEIGHT = 100_000
_SORTING_COLUMNS = 8
Groups = dict[str, list[Line]]


def windows(runs: Sequence[Iterator[Line]], open_ended: Sequence[bool]) -> Iterator[list[list[Line]]]:
    """The same stretch of every run, one stretch at a time. It ends where the first open-ended run does."""
    while True:
        first, is_full = _fill(runs[0])
        window = [first, *(list(islice(run, len(first))) if is_full else _fill(run)[0] for run in runs[1:])]
        longest = max(map(len, window))
        reached = min((len(lines) for lines, cut in zip(window, open_ended, strict=True) if cut), default=longest)
        if reached:
            yield [lines[:reached] for lines in window]
        if reached < longest or not longest:
            return


def _fill(run: Iterator[Line]) -> tuple[list[Line], bool]:
    lines, weight = [], 0
    for line in run:
        lines.append(line)
        weight += 2 + len(line.tokens) + len(line.text) // 20
        if weight >= _WINDOW_WEIGHT:
            return lines, True
    return lines, False


class Alignment:
    """Puts lines in groups: by their wording where every reference run has it as often, and else by punctuation."""

    def __init__(self, references: Sequence[list[Line]]) -> None:
        self._first = references[0]
        counts = [Counter(line.shape for line in run) for run in references]
        self._steady = {shape for shape, count in counts[0].items() if all(each[shape] == count for each in counts)}
        self._loose = {line.skeleton for run in references for line in run if line.shape not in self._steady}
        self._sorted_by: dict[str, int | None] = {}
        runs = list(map(self.grouped, references))
        self.unsteady = {key for run in runs for key in run if len({len(each.get(key, ())) for each in runs}) > 1}
        self._sorted_by = {key: _shuffled_column([run[key] for run in runs]) for key in runs[0].keys() - self.unsteady}
        self.groups = list(map(self.grouped, references))
        orders = ([key for key, _ in self._keyed(run) if key not in self.unsteady] for run in references)
        self.movable = self.unsteady.union(*(keys for keys in zip(*orders, strict=True) if len(set(keys)) > 1))
        self.is_shuffled = self.movable != self.unsteady or any(each is not None for each in self._sorted_by.values())
        optional = [
            {(after, _sort_of(line)) for key, after, line in self.placed(run) if key in self.unsteady}
            for run in references
        ]
        self._sorts = Counter(sort for run in optional for sort in {sort for _, sort in run})
        self._free = Counter(after for run in optional for after in {at for at, sort in run if self._sorts[sort] == 1})

    def comes_and_goes(self, line: Line, after: str) -> bool:
        """Whether the reference runs differ in how many such lines they have, or have free text in its place."""
        return _sort_of(line) in self._sorts or self._free[after] > 1

    def placed(self, run: list[Line]) -> Iterator[tuple[str, str, Line]]:
        """Each line with its group, and with the group of the last line before it that every reference run has."""
        after = ""
        for key, line in self._keyed(run):
            yield key, after, line
            after = key if key in self.groups[0] and key not in self.unsteady else after

    def _keyed(self, run: list[Line]) -> Iterator[tuple[str, Line]]:
        for index, line in enumerate(run):
            twin = self._first[min(index, len(self._first) - 1)] if self._first else line
            if line.shape in self._steady:
                yield line.shape, line
            elif line.skeleton not in self._loose and line.skeleton == twin.skeleton:  # a word has changed
                yield twin.shape, line
            else:
                yield line.skeleton, line

    def grouped(self, run: list[Line]) -> Groups:
        groups = defaultdict(list)
        for key, line in self._keyed(run):
            groups[key].append(line)
        return {key: _sorted(lines, self._sorted_by.get(key)) for key, lines in groups.items()}

    def pinned(self, run: list[Line]) -> list[tuple[str, Line]]:
        """The lines of those groups that kept their places in the reference runs."""
        return [(key, line) for key, line in self._keyed(run) if key in self.groups[0] and key not in self.movable]


def _sort_of(line: Line) -> tuple[str, ...]:
    return line.skeleton, *[token.text for token in line.tokens if token.kind == "word"][:2]


def column(lines: Sequence[Line], place: int) -> list[str]:
    return [line.tokens[place].text for line in lines]


def _shuffled_column(runs: list[list[Line]]) -> int | None:
    """Where the runs have a group's lines in several orders, the place of the token that best sorts them."""

    def mismatches(place: int | None) -> int:
        first, *others = ([token.text for line in _sorted(run, place) for token in line.tokens] for run in runs)
        return sum(one != other for texts in others for one, other in zip(first, texts, strict=True))

    def is_shuffled(place: int) -> bool:
        columns = {tuple(column(run, place)) for run in runs}
        return len(columns) > 1 and len({tuple(sorted(texts)) for texts in columns}) == 1

    places = list(islice(filter(is_shuffled, range(len(runs[0][0].tokens))), _SORTING_COLUMNS))
    return min([None, *places], key=mismatches) if places else None


def _sorted(lines: list[Line], place: int | None) -> list[Line]:
    def key(line: Line) -> list[tuple[float, str]]:
        tokens = (line.tokens[place or 0], *(token for token in line.tokens if token.kind in ("number", "word")))
        return [(float(numbers.exact(token.text)) if token.is_finite else 0, token.text) for token in tokens]

    return lines if place is None else sorted(lines, key=key)
