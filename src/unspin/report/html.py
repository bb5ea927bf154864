"""The writer of one offline page without scripts."""

import math
from collections.abc import Sequence

import jinja2
from markupsafe import Markup

from unspin.report.document import MAX_SERIES, Chart, Point
from unspin.report.result import Result, Screen
from unspin.words import printable_lines

_MOST_ROWS = 2000
# Okabe and Ito's colours, which stay apart under colour blindness, and a grey.
_COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#8b949e")


def write(result: Result, _screen: Screen, _verbose: bool) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("unspin.report"),
        autoescape=True,
        finalize=_finalize,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    page = templates.get_template("document.html")
    return page.render(document=result.to_document(), Plot=_Plot, colors=_COLORS, most_rows=_MOST_ROWS)


def _finalize(value: object) -> object:
    return printable_lines(value) if isinstance(value, str) and not isinstance(value, Markup) else value


class _Plot:
    """A chart in the coordinates of its SVG."""

    WIDTH, HEIGHT = 1000, 295
    LEFT, RIGHT, TOP, BOTTOM = 70, 980, 20, 250

    def __init__(self, chart: Chart) -> None:
        self.series = _stacked(chart.series[:MAX_SERIES]) if chart.is_stacked else chart.series[:MAX_SERIES]
        points = [point for _, points in self.series for point in points]
        # Categories stand in the middle of equal slots.
        self._x_shift = 0.5 if chart.categories else 0
        self._x_end = len(chart.categories) or max(point.x for point in points)
        self._y_end = 1.08 * max(chart.level[1] if chart.level else 0, *(point.y for point in points))
        self.x_ticks = list(enumerate(chart.categories)) or _ticks(self._x_end)
        self.y_ticks = _ticks(self._y_end)

    def x(self, value: float) -> float:
        return round(self.LEFT + (self.RIGHT - self.LEFT) * (value + self._x_shift) / self._x_end, 1)

    def y(self, value: float) -> float:
        return round(self.BOTTOM - (self.BOTTOM - self.TOP) * value / self._y_end, 1)

    def path(self, points: Sequence[Point]) -> str:
        return " ".join(f"{self.x(point.x)},{self.y(point.y)}" for point in points if not point.is_hollow)


def _stacked(series: Sequence[tuple[str, Sequence[Point]]]) -> list[tuple[str, list[Point]]]:
    """The outline of each layer."""
    layers, floor = [], [Point(point.x, 0) for point in series[0][1]]
    for name, points in series:
        ceiling = [Point(own.x, below.y + own.y) for below, own in zip(floor, points, strict=True)]
        layers.append((name, [*_steps(ceiling), *reversed(_steps(floor))]))
        floor = ceiling
    return layers


def _steps(ends: list[Point]) -> list[Point]:
    starts = [0.0, *(end.x for end in ends[:-1])]
    return [point for start, end in zip(starts, ends, strict=True) for point in (Point(start, end.y), end)]


def _ticks(end: float) -> Sequence[tuple[float, str]]:
    unit = 10.0 ** math.floor(math.log10(end / 7))
    step = next(unit * factor for factor in (1, 2, 5, 10) if end / (unit * factor) <= 7.5)
    return [(step * index, f"{step * index:g}") for index in range(int(end / step) + 1)]
