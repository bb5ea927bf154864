"""Lays out scaling plots, which the HTML template draws."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from unspin.experiments.tune.report import Candidate

_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 870, 20, 250
_COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8a8a8a", "#8e6bd0")


class Point(NamedTuple):
    x: float
    y: float
    label: str
    is_rejected: bool


class Series(NamedTuple):
    name: str
    color: str
    points: list[Point]


class Plot(NamedTuple):
    x_title: str
    y_title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    series: list[Series]
    baseline_y: float | None


def scaling_plots(candidates: Sequence[Candidate], y_title: str) -> list[Plot]:
    """The objective against the thread count, and against each of the user's parameters."""
    measured = [each for each in candidates if each.figure]
    if not measured:
        return []

    def without_count(each: Candidate) -> str:
        return replace(each.settings, threads=None).describe()

    plots = [_plot(measured, "threads", y_title, lambda each: str(each.threads), without_count)]
    for name, _ in measured[0].settings.params:

        def value(each: Candidate, name: str = name) -> str:
            return dict(each.settings.params)[name]

        def without_param(each: Candidate, name: str = name) -> str:
            others = tuple(pair for pair in each.settings.params if pair[0] != name)
            return replace(each.settings, params=others, threads=each.threads).describe()

        plots.append(_plot(measured, name, y_title, value, without_param))
    return plots


def _plot(
    candidates: Sequence[Candidate],
    x_title: str,
    y_title: str,
    position: Callable[[Candidate], str],
    series_name: Callable[[Candidate], str],
) -> Plot:
    places = sorted({position(each) for each in candidates}, key=lambda text: (len(text), text))
    xs = {place: round(_LEFT + (_RIGHT - _LEFT) * (index + 0.5) / len(places), 1) for index, place in enumerate(places)}
    step = _round_step(max(each.figure or 0 for each in candidates) / 4)
    steps = math.ceil(max(each.figure or 0 for each in candidates) / step)

    def y(figure: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * figure / (step * steps), 1)

    groups = defaultdict(list)
    for each in candidates:
        label = f"{each.settings.describe()}: {each.figure:.4g}"
        groups[series_name(each)].append(
            Point(xs[position(each)], y(each.figure or 0), label, each.status == "rejected")
        )
    # Curves first. Colours beyond these few could not be told apart, and the table has the rest.
    shown = sorted(groups.items(), key=lambda group: len(group[1]) == 1)
    series = [Series(name, color, sorted(points)) for (name, points), color in zip(shown, _COLORS, strict=False)]
    baseline = next((y(each.figure) for each in candidates if each.is_baseline and each.figure), None)
    y_ticks = [(y(step * index), f"{step * index:.4g}") for index in range(steps + 1)]
    return Plot(x_title, y_title, [(x, place) for place, x in xs.items()], y_ticks, series, baseline)


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= least)
