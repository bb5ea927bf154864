"""Judges one run's arrays against those of the reference runs."""

import contextlib
import math
import operator
from collections.abc import Sequence
from itertools import zip_longest

from unspin.experiments.results.array_files import BLOCK_VALUES, DAMAGE, Array, open_arrays
from unspin.experiments.results.model import (
    DEFAULT_RTOL,
    SPREAD_FACTOR,
    Cause,
    Difference,
    Judgement,
    Part,
    Tolerance,
    Verdict,
)

Block = tuple[float, ...]
# Half precision rounds more coarsely than the default tolerance.
_ROUNDING_STEPS = 4
# Training spreads rounding over a checkpoint's weights, and enlarges it up to about this.
_TRAINING_DRIFT = 0.05
_FEW_ELEMENTS = 16


def why_unreadable(part: Part) -> str | None:
    try:
        with open_arrays(part) as arrays:
            for array in arrays.values():
                for _ in array.blocks():
                    pass
    except DAMAGE as error:
        return str(error)
    return None


def compare_arrays(references: Sequence[Part], candidate: Part, tolerance: Tolerance, judgement: Judgement) -> None:
    distinct = {part.digest: part for part in references}
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(open_arrays(part)) for part in distinct.values()]
        found = stack.enter_context(open_arrays(candidate))
        for name in {**files[0], **found}:
            where = f"{candidate.name}, {name}" if name else candidate.name
            peers = [file[name] for file in files if name in file]
            alike = [peer for peer in peers if name in found and peer.layout == found[name].layout]
            if not alike:
                layouts = (str(file[name].layout) if name in file else "(nothing)" for file in (files[0], found))
                is_steady = len({file[name].layout if name in file else None for file in files}) == 1
                judgement.add("wrong" if is_steady else "varies", "missing", Difference(where, *layouts))
                continue
            judgement.values_compared += math.prod(found[name].layout.shape)
            if list(distinct) != [candidate.digest]:
                is_checkpoint = candidate.kind == "safetensors" or len(found) > 1
                _ArrayComparison(where, found[name], tolerance, judgement, is_checkpoint).compare(alike)


class _ArrayComparison:
    def __init__(
        self, where: str, array: Array, tolerance: Tolerance, judgement: Judgement, is_checkpoint: bool
    ) -> None:
        self._allows_training_drift = is_checkpoint and array.epsilon is not None and not tolerance.is_explicit
        self._where, self._array, self._tolerance, self._judgement = where, array, tolerance, judgement
        self._offset = 0

    def compare(self, references: list[Array]) -> None:
        array = self._array
        streams = (other.blocks() for other in (array, *references))
        for number, (found, *expected) in enumerate(zip_longest(*streams, fillvalue=b"")):
            self._offset = number * BLOCK_VALUES
            distinct = list(dict.fromkeys(expected))
            if distinct == [found]:
                continue
            if array.code is None:
                difference = Difference(f"{self._where}, near byte {self._offset}", "the same bytes", "other bytes")
                self._judgement.add("varies" if len(distinct) > 1 else "wrong", "digest", difference)
                return
            self._compare_block([array.decode(block) for block in distinct], array.decode(found))

    def _compare_block(self, references: list[Block], found: Block) -> None:
        if not all(math.isfinite(math.hypot(*block)) for block in (found, *references)):
            *references, found = self._set_aside_non_finite(references, found)
        expected = references[0]
        # Rounding error follows the size of the terms that were summed, not that of a result which is near zero.
        typical = math.hypot(*expected) / math.sqrt(len(expected))
        spread = max((max(_distances(expected, other)) for other in references[1:]), default=0)
        epsilon = self._array.epsilon
        if self._tolerance.is_explicit:
            rtol, floor = self._tolerance.rtol or 0, self._tolerance.atol or 0
            atol = floor
        else:
            rtol, atol = max(DEFAULT_RTOL, _ROUNDING_STEPS * epsilon) if epsilon else 0, 0
            floor = rtol * typical
        self._judgement.results_vary |= spread > max(floor, rtol * typical)
        floor = max(floor, SPREAD_FACTOR * spread)
        distances = _distances(expected, found)
        if not (worst := max(distances)):
            return
        verdict: Verdict = "varies" if spread else "rounding drift"
        first = next(index for index, distance in enumerate(distances) if distance)
        if worst > floor and self._allows_training_drift and _is_scattered(expected, found):
            floor, rtol = max(floor, _TRAINING_DRIFT * typical), _TRAINING_DRIFT
        if worst > floor:
            for index, distance in enumerate(distances):
                if distance > floor and distance > atol + rtol * abs(expected[index]):
                    verdict, first = "wrong", index
                    break
        at_worst = distances.index(worst)
        size = worst / max(typical, abs(expected[at_worst]), abs(found[at_worst]))
        self._add(verdict, "number" if epsilon else "whole-number", first, expected, found, size)

    def _set_aside_non_finite(self, references: list[Block], found: Block) -> list[Block]:
        """Judges the places that hold NaN or infinity, and returns the blocks with zero there."""
        columns = []
        is_judged = False
        for index, column in enumerate(zip(*references, found, strict=True)):
            is_finite = all(map(math.isfinite, column))
            columns.append(column if is_finite else (0.0,) * len(column))
            if not is_finite and not is_judged and len(set(map(repr, column))) > 1:
                other = next(block for block in references if repr(block[index]) != repr(found[index]))
                self._add("wrong", "reference-nan" if math.isfinite(found[index]) else "nan", index, other, found)
                is_judged = True
        return list(zip(*columns, strict=True))

    def _add(
        self, verdict: Verdict, cause: Cause, index: int, expected: Block, found: Block, size: float | None = None
    ) -> None:
        where = f"{self._where} {self._array.position(self._offset + index)}"
        self._judgement.add(verdict, cause, Difference(where, repr(expected[index]), repr(found[index])), size)


def _is_scattered(expected: Block, found: Block) -> bool:
    """Whether most elements moved, and not all one way as a wrong factor or offset would move them."""
    moves = list(map(operator.sub, found, expected))
    if 2 * moves.count(0) > len(moves):
        return False
    outward = list(map(operator.mul, moves, expected))
    return len(moves) < _FEW_ELEMENTS or (min(moves) < 0 < max(moves) and min(outward) < 0 < max(outward))


def _distances(first: Block, second: Block) -> list[float]:
    return list(map(abs, map(operator.sub, first, second)))
