"""Lines up several runs' lines, so that a value is compared with the same value of the others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from unspin.experiments.results import noise, numbers
from unspin.experiments.results.lines import SLOT, Line

# Bounds the memory that one run's window takes, counted in values and in lines of ordinary length.
_WINDOW_WEIGHT = 60_000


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
        weight += 2 + len(line.values) + len(line.text) // 20
        if weight >= _WINDOW_WEIGHT:
            return lines, True
    return lines, False


def by_shape(lines: list[Line]) -> dict[str, list[Line]]:
    groups = defaultdict(list)
    for line in lines:
        groups[line.shape].append(line)
    return dict(groups)


def in_fixed_order(lines: list[Line]) -> list[Line]:
    def key(line: Line) -> tuple[str, list[float], tuple[str, ...]]:
        parsed = map(numbers.parse, line.values)
        return line.shape, [value or 0.0 for value in parsed if numbers.is_finite(value)], line.values

    return sorted(lines, key=key)


def is_reordered(first: list[Line], second: list[Line]) -> bool:
    """Whether sorting removes most of the difference between two runs."""
    as_written = _mismatches(first, second)
    return as_written > 0 and 2 * _mismatches(in_fixed_order(first), in_fixed_order(second)) < as_written


def _mismatches(first: list[Line], second: list[Line]) -> int:
    return sum(
        one.shape != other.shape or one.values != other.values for one, other in zip(first, second, strict=False)
    ) + abs(len(first) - len(second))


def mask_varying_words(references: list[list[Line]], candidate: list[Line]) -> None:
    """Masks, in place, words that differ among the references, so that a random name hides no value beside it."""
    if any(len(lines) != len(candidate) for lines in references):
        return
    runs = [*references, candidate]
    for index, lines in enumerate(zip(*runs, strict=True)):
        if all(line.shape == lines[0].shape for line in lines[:-1]):
            continue
        words = [line.shape.replace(SLOT, f" {SLOT} ").split() for line in lines]
        if len({tuple(word == SLOT for word in some) for some in words}) > 1:
            continue
        varying = {place for place, column in enumerate(zip(*words[:-1], strict=True)) if len(set(column)) > 1}
        for run, line, some in zip(runs, lines, words, strict=True):
            shape = " ".join(noise.MASK if place in varying else word for place, word in enumerate(some))
            run[index] = line._replace(shape=shape)
