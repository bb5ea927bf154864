"""Lays out CPU use by pool as a stacked chart."""

import math
from collections import Counter
from typing import NamedTuple

from unspin.record.model import Record
from unspin.report.wording import pool_title

WIDTH, HEIGHT = 1000, 260
LEFT, RIGHT, TOP, BOTTOM = 44, 980, 22, 232
# Okabe and Ito's colours, which stay apart under colour blindness.
_COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
_REST_COLOR = "#8b949e"


class Layer(NamedTuple):
    label: str
    color: str
    points: str


class Timeline(NamedTuple):
    layers: list[Layer]
    time_ticks: list[tuple[float, str]]
    cpu_ticks: list[tuple[float, str]]
    budget_y: float
    budget: int


def make_timeline(record: Record) -> Timeline | None:
    samples = sorted(record.samples, key=lambda sample: sample.time)
    totals: Counter[str] = Counter()
    for sample in samples:
        totals.update(sample.cpus)
    if not samples or samples[-1].time < 1e-6:
        return None
    pools = [pool for pool, total in totals.most_common() if total > 0]
    groups = [(pool_title(pool), color, [pool]) for pool, color in zip(pools, _COLORS, strict=False)]
    if rest := pools[len(_COLORS) :]:
        groups.append((f"{len(rest)} more", _REST_COLOR, rest))
    end = samples[-1].time
    peak = 1.08 * max(record.budget.threads, *(sum(sample.cpus.values()) for sample in samples))

    def x(time: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * time / end, 1)

    def y(cpus: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * cpus / peak, 1)

    def steps(levels: list[float]) -> list[str]:
        starts = [0.0, *(sample.time for sample in samples[:-1])]
        spans = zip(starts, samples, levels, strict=True)
        return [f"{x(time)},{y(level)}" for start, sample, level in spans for time in (start, sample.time)]

    layers, floor = [], [0.0] * len(samples)
    for label, color, members in groups:
        used = (sum(sample.cpus.get(pool, 0) for pool in members) for sample in samples)
        ceiling = [below + own for below, own in zip(floor, used, strict=True)]
        layers.append(Layer(label, color, " ".join([*steps(ceiling), *reversed(steps(floor))])))
        floor = ceiling
    time_ticks = [(x(tick), f"{tick:g} s") for tick in _ticks(end)]
    cpu_ticks = [(y(tick), f"{tick:g}") for tick in _ticks(peak)]
    return Timeline(layers, time_ticks, cpu_ticks, y(record.budget.threads), record.budget.threads)


def _ticks(end: float) -> list[float]:
    unit = 10.0 ** math.floor(math.log10(end / 7))
    step = next(unit * factor for factor in (1, 2, 5, 10) if end / (unit * factor) <= 7.5)
    return [step * index for index in range(int(end / step) + 1)]
