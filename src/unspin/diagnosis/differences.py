"""Finds and ranks the differences between records, and the records that stand out from many."""

import statistics
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from unspin.catalog import VARIABLES, pools_reading
from unspin.diagnosis.diagnosis import Diagnosis
from unspin.diagnosis.traits import LIKELY, RUNTIME_FILES, Trait, Traits, traits_of

# One run of each cannot tell a smaller ratio from noise.
CLEARLY_SLOWER = 1.3
_NAMED_IN_A_FAULT = 20
_READ_BY_NOTHING = 25


class Difference(NamedTuple):
    name: str
    values: dict[str, str]  # by label
    weight: int  # higher for a likelier cause
    why: str
    usual: str | None  # what more than half of three or more records have

    @property
    def likely(self) -> bool:
        return self.weight >= LIKELY

    @property
    def unusual(self) -> list[str]:
        return [label for label, value in self.values.items() if self.usual not in (None, value)]


def find_differences(sides: Mapping[str, Diagnosis]) -> list[Difference]:
    all_ran = all(side.record.run for side in sides.values())
    traits = {label: traits_of(side.record, side.findings, all_ran) for label, side in sides.items()}
    faults = " ".join(
        text
        for side in sides.values()
        for finding in side.findings
        if finding.severity != "info"
        for text in (finding.summary, *finding.evidence)
    )
    differences = {found.name: found for found in _differences(traits, faults)}
    if len(sides) == 2 and differences.keys() & {"OpenMP runtime", "BLAS"}:
        differences.pop(RUNTIME_FILES, None)  # it would only say the same again
    return sorted(differences.values(), key=lambda found: (-found.weight, found.name))


def _differences(traits: Mapping[str, Traits], faults: str) -> Iterator[Difference]:
    examples = {name: trait for side in traits.values() for name, trait in side.by_name.items()}
    pools = set().union(*(side.pools for side in traits.values()))
    for name, example in examples.items():
        if not all(example.group in side.groups for side in traits.values()):
            continue
        values = {
            label: side.by_name[name].value if name in side.by_name else example.absent
            for label, side in traits.items()
        }
        ((commonest, count),) = Counter(values.values()).most_common(1)
        if count < len(values):
            usual = commonest if count > len(values) / 2 else None
            yield Difference(name, values, *_weigh(example, pools, faults), usual)


def _weigh(trait: Trait, pools: set[str], faults: str) -> tuple[int, str]:
    if trait.name not in VARIABLES:
        return trait.weight, trait.why
    if pools and not any(pool.name in pools for pool in pools_reading(trait.name)):
        return _READ_BY_NOTHING, "No pool that was found reads it."
    return trait.weight + (_NAMED_IN_A_FAULT if trait.name in faults else 0), trait.why


def find_outliers(sides: Mapping[str, Diagnosis], differences: list[Difference]) -> list[str]:
    """Those that differ from most of the others, the furthest first. A slow run counts as a difference."""
    scores: Counter[str] = Counter()
    for difference in [found for found in differences if found.likely] or differences:
        scores.update(dict.fromkeys(difference.unusual, difference.weight))
    if len(sides) > 2:
        scores.update(dict.fromkeys(slow_sides(sides), 100))
    return [label for label, _ in scores.most_common()]


def finished_times(sides: Mapping[str, Diagnosis]) -> dict[str, float]:
    """The wall times of the runs that came to a good end, since no others can be compared."""
    runs = {label: side.record.run for label, side in sides.items()}
    return {label: run.seconds for label, run in runs.items() if run and run.exit_code == 0 and run.ending == "exited"}


def slow_sides(sides: Mapping[str, Diagnosis]) -> dict[str, float]:
    """How many times longer than usual each clearly slow run took."""
    times = finished_times(sides)
    usual = statistics.median_low(times.values()) if times else 0
    return {
        label: time / usual
        for label, time in times.items()
        if usual and time > max(usual * CLEARLY_SLOWER, usual + 0.1)
    }
