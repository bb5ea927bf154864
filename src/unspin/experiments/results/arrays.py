"""Judges one run's arrays against those of the reference runs."""

import contextlib
import math
import operator
import statistics
from collections.abc import Sequence
from itertools import chain, zip_longest

from unspin.experiments.results import model
from unspin.experiments.results.array_files import BLOCK_VALUES, DAMAGE, Array, open_arrays
from unspin.experiments.results.model import (
    CROWD,
    DRIFT_FACTOR,
    MANY_VALUES,
    MOST_DRIFT,
    Cause,
    Difference,
    Judgement,
    Part,
    Tolerance,
    Verdict,
    is_scattered,
    is_witnessed,
)

Block = tuple[float, ...]
# Half precision rounds more coarsely than the default tolerance.
_ROUNDING_STEPS = 4
# Training spreads rounding over a checkpoint's weights, and enlarges it up to about this.
_TRAINING_DRIFT = 0.05
# Rounding moves an element by no less than this multiple of what it moves the typical one.
_LEAST_DRIFT = 1e-6
_SINGLE_EPSILON = 2.0**-23


def why_unreadable(part: Part) -> str | None:
    try:
        with open_arrays(part) as arrays:
            for array in arrays.values():
                for _ in array.blocks():
                    pass
    except DAMAGE as error:
        return str(error)
    return None


def compare_arrays(
    references: Sequence[Part], candidate: Part, witnesses: Sequence[Part], tolerance: Tolerance, judgement: Judgement
) -> None:
    distinct = {part.digest: part for part in references}
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(open_arrays(part)) for part in distinct.values()]
        others = [stack.enter_context(open_arrays(part)) for part in witnesses]
        found = stack.enter_context(open_arrays(candidate))
        comparison = _ArrayComparison(tolerance, judgement, candidate.kind == "safetensors" or len(found) > 1)
        # Large arrays go first, since only they can show that training has spread its drift.
        for name, _ in sorted({**files[0], **found}.items(), key=lambda each: (each[1].size or 0) < 4 * MANY_VALUES):
            where = f"{candidate.name}, {name}" if name else candidate.name
            peers = [file[name] for file in files if name in file]
            alike = [peer for peer in peers if name in found and peer.layout == found[name].layout]
            if not alike:
                was, now = (str(file[name].layout) if name in file else "(nothing)" for file in (files[0], found))
                is_steady = len({file[name].layout if name in file else None for file in files}) == 1
                judgement.add("wrong" if is_steady else "varies", "missing", Difference(where, was, now))
                continue
            judgement.values_compared += math.prod(found[name].layout.shape)
            if list(distinct) != [candidate.digest]:
                witnessed = [file[name] for file in others if name in file and file[name].layout == alike[0].layout]
                comparison.compare(where, found[name], alike, witnessed)


class _ArrayComparison:
    def __init__(self, tolerance: Tolerance, judgement: Judgement, is_checkpoint: bool) -> None:
        self._tolerance, self._judgement, self._is_checkpoint = tolerance, judgement, is_checkpoint
        self._was_trained = False

    def compare(self, where: str, array: Array, references: list[Array], witnesses: list[Array]) -> None:
        self._where, self._array = where, array
        streams = (other.blocks() for other in (array, *references, *witnesses))
        for number, (found, *expected) in enumerate(zip_longest(*streams, fillvalue=b"")):
            self._offset = number * BLOCK_VALUES
            distinct, self._witnessed = list(dict.fromkeys(expected[: len(references)])), expected[len(references) :]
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
        expected, epsilon = references[0], self._array.epsilon
        rtol, atol = self._tolerance.rtol or 0, self._tolerance.atol or 0
        if is_rounded := epsilon and not self._tolerance.is_explicit:
            rtol = max(MOST_DRIFT, _ROUNDING_STEPS * (epsilon or 0))
        moves = list(map(operator.sub, found, expected))
        far = [index for index, move in enumerate(moves) if abs(move) > atol + rtol * abs(expected[index])]
        rows = enumerate(zip(*references, strict=True)) if len(references) > 1 else ()
        varying = {index: row for index, row in rows if max(row) - min(row) > atol + rtol * abs(row[0])}
        self._judgement.results_vary |= bool(varying)
        # An element that varies is held to the scatter, and one that repeated only if it may have done so by chance.
        near_repeats = sum(len(set(row)) < len(row) for row in varying.values())
        by_chance = len(set(far) - varying.keys()) <= max(model.chance_repeats(near_repeats), len(varying) / 100)
        scatter = model.SPREAD_FACTOR * max((max(row) - min(row) for row in varying.values()), default=0)
        far = [index for index in far if abs(moves[index]) > scatter or not (by_chance or index in varying)]
        typical = statistics.median(list(filter(None, map(abs, expected))) or [0])
        far = self._beyond_measured_drift(expected, moves, far, typical, rtol) if is_rounded else far
        unproven = self._unproven(references, found, moves, typical) if is_rounded and not far else []
        far = far or unproven
        worst = max(far or range(len(moves)), key=lambda index: abs(moves[index]))
        if moves[worst]:
            larger = max(abs(expected[worst]), abs(found[worst]))
            verdict: Verdict = "wrong" if far else "varies" if len(references) > 1 else "rounding drift"
            is_small = far and larger <= model.NEAR_ZERO * max(typical, 1)
            cause: Cause = (
                "whole-number" if not epsilon else "drift" if unproven else "near-zero" if is_small else "number"
            )
            size = abs(moves[worst]) / max(larger, 0 if far else typical)
            self._judgement.add(verdict, cause, self._difference(worst, expected, found), size)

    def _unproven(self, references: list[Block], found: Block, moves: list[float], typical: float) -> list[int]:
        """Of differences that are small enough to be rounding, those that nothing shows to be that."""
        expected, epsilon = references[0], self._array.epsilon or 0
        if epsilon > _SINGLE_EPSILON or self._was_trained:
            return []
        is_single = epsilon == _SINGLE_EPSILON
        exact_below = model.WHOLE_IN_SINGLE if is_single else 2**50
        if all(value.is_integer() and abs(value) < exact_below for value in chain(expected, found)):
            return [index for index, move in enumerate(moves) if move and len(references) == 1]  # counts do not round
        rtol = model.SINGLE_ROUNDING if is_single else model.DOUBLE_ROUNDING
        left = [index for index, move in enumerate(moves) if abs(move) > rtol * max(abs(expected[index]), typical)]
        if left and len(moves) >= MANY_VALUES and is_scattered(expected, moves):
            if self._is_checkpoint:
                self._was_trained = True
                return []
            rtol = DRIFT_FACTOR * statistics.median(filter(None, map(abs, moves))) / (typical or 1)
            left = [index for index in left if abs(moves[index]) > rtol * max(abs(expected[index]), typical)]
        others = [*references[1:], *map(self._array.decode, self._witnessed if left else ())]
        return [
            index
            for index in left
            if not is_witnessed(expected[index], found[index], (block[index] for block in others))
            and all(block[index] == expected[index] for block in references)
        ]

    def _beyond_measured_drift(
        self, expected: Block, moves: list[float], far: list[int], typical: float, rtol: float
    ) -> list[int]:
        """A sum that cancels keeps the rounding of its terms, and the other elements show how large that is."""
        is_many = len(moves) >= MANY_VALUES
        is_trained = self._is_checkpoint and (is_scattered(expected, moves) if is_many else self._was_trained)
        drifts = [abs(move) for move, value in zip(moves, expected, strict=True) if 0 < abs(move) <= rtol * abs(value)]
        drift = statistics.median(drifts or [0])
        self._was_trained |= is_trained and bool(far)
        floor = _TRAINING_DRIFT * typical if is_trained else min(DRIFT_FACTOR * drift, rtol * typical)

        def is_drift(move: float, value: float) -> bool:
            if move >= value / 2:  # another sign or size needs more than being small
                return (is_trained or len(drifts) >= CROWD) and _LEAST_DRIFT * drift <= move <= floor
            return move <= max(floor, _TRAINING_DRIFT * value * is_trained)

        return [index for index in far if not is_drift(abs(moves[index]), abs(expected[index]))]

    def _set_aside_non_finite(self, references: list[Block], found: Block) -> list[Block]:
        """Judges the places that hold NaN or infinity, and returns the blocks with zero there."""
        rows = list(zip(*references, found, strict=True))
        odd = {index: row for index, row in enumerate(rows) if not all(map(math.isfinite, row))}
        if (first := next((index for index, row in odd.items() if len(set(map(repr, row))) > 1), None)) is not None:
            other = next(block for block in references if repr(block[first]) != repr(found[first]))
            cause: Cause = "reference-nan" if math.isfinite(found[first]) else "nan"
            self._judgement.add("wrong", cause, self._difference(first, other, found))
        return list(zip(*([0.0] * len(row) if index in odd else row for index, row in enumerate(rows)), strict=True))

    def _difference(self, index: int, expected: Block, found: Block) -> Difference:
        where = f"{self._where} {self._array.position(self._offset + index)}"
        return Difference(where, repr(expected[index]), repr(found[index]))
