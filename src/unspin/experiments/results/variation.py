"""Learns from the reference runs what varies anyway."""

from dataclasses import dataclass

from unspin.experiments.results import noise, numbers
from unspin.experiments.results.alignment import by_shape
from unspin.experiments.results.lines import SLOT, Line
from unspin.experiments.results.model import Tolerance

# A line's shape and the place of a value in it: the loss of every "epoch ..., loss ..." line is one field.
Field = tuple[str, int]


@dataclass
class Spread:
    widest: float = 0.0
    beyond_rounding: bool = False
    whole: bool = True


class Variation:
    def __init__(self, references: list[list[Line]], tolerance: Tolerance, all_are_results: bool) -> None:
        self._all_are_results = all_are_results
        self._labels: dict[str, list[bool]] = {}
        self.groups = [by_shape(lines) for lines in references]
        self.spreads: dict[Field, Spread] = {}
        self.unsteady_shapes: set[str] = set()
        for shape in {shape for group in self.groups for shape in group}:
            runs = [group.get(shape, []) for group in self.groups]
            if len(set(map(len, runs))) > 1:
                self.unsteady_shapes.add(shape)
            for lines in zip(*filter(None, runs), strict=False):
                if any(line.values != lines[0].values for line in lines):
                    self._learn(shape, lines, tolerance)
        loose = {field: spread for field, spread in self.spreads.items() if spread.beyond_rounding}
        # As in unseeded training, where even what agrees so far may do so by chance.
        self.is_random = any(self.is_result(field) and not spread.whole for field, spread in loose.items())
        self.results_vary = any(self.is_result(field) or spread.whole for field, spread in loose.items())

    def is_result(self, field: Field) -> bool:
        """A value that varies and has no name, such as a bare timing, cannot be told from noise."""
        shape, place = field
        if not self._all_are_results and shape not in self._labels:
            self._labels[shape] = [noise.names_result(label[-32:]) for label in shape.split(SLOT)]
        return self._all_are_results or self._labels[shape][place]

    def _learn(self, shape: str, lines: tuple[Line, ...], tolerance: Tolerance) -> None:
        for place, texts in enumerate(zip(*(line.values for line in lines), strict=True)):
            if len(set(texts)) == 1:
                continue
            spread = self.spreads.setdefault((shape, place), Spread())
            finite = sorted((text for text in texts if numbers.is_finite(numbers.parse(text))), key=numbers.exact)
            if len(finite) < len(texts):
                spread.beyond_rounding, spread.whole = True, False
                continue
            width = float(numbers.exact(finite[-1]) - numbers.exact(finite[0]))
            whole = all(map(numbers.is_whole, finite))
            spread.widest = max(spread.widest, width)
            spread.whole &= whole
            spread.beyond_rounding |= whole or width > numbers.rounding_margin(finite[0], finite[-1], tolerance)
