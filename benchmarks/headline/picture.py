"""Draws the cases as bars: a row for each program, and a column for each load."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from benchmarks.headline.figures import Case, Time

# The colours differ in lightness too, for readers who cannot tell hues apart.
_BARS = {
    "stock": ("Without unspin", "#d9730d"),
    "one thread": ("One thread (OMP_NUM_THREADS=1)", "#b4bac2"),
    "unspin": ("With unspin", "#0b5cad"),
}
# A row's scale ends at so many times its longest bar but stock's, or a collapse would hide which of the others wins.
_SCALE = 1.6
_ROOM_FOR_LABELS = 1.55
# Text stays text, which keeps the file small. The first font is the widest, so the labels fit in any of them.
_STYLE = {"font.sans-serif": ["DejaVu Sans", "Arial", "Helvetica"], "svg.fonttype": "none", "svg.hashsalt": "unspin"}


def draw(cases: Sequence[Case], cpus: int, path: Path) -> None:
    programs = list(dict.fromkeys(case.program for case in cases))
    loads = list(dict.fromkeys(case.load for case in cases))
    with matplotlib.rc_context(_STYLE):
        # Its own white ground keeps it readable on a dark page.
        figure = Figure(figsize=(8.4, 1.7 + 0.85 * len(programs)), facecolor="white")
        margins = {"left": 0.25, "right": 0.99, "top": 0.77, "bottom": 0.11, "hspace": 0.3, "wspace": 0.05}
        grid = figure.subplots(len(programs), len(loads), squeeze=False, gridspec_kw=margins)
        for case in cases:
            row = [other for other in cases if other.program == case.program]
            longest = max(time.milliseconds for other in row for name, time in other.times.items() if name != "stock")
            _draw_case(grid[programs.index(case.program)][loads.index(case.load)], case, _SCALE * longest)
        for axes, load in zip(grid[0], loads, strict=True):
            axes.set_title(load, loc="left", fontsize=11, fontweight="bold")
        for axes, program in zip(grid[:, 0], programs, strict=True):
            axes.set_ylabel(program.replace(": ", "\n"), rotation=0, ha="right", va="center", labelpad=10)
        figure.suptitle(f"Time for the same job on {cpus} CPUs (shorter is better)", fontsize=13, fontweight="bold")
        patches = [Patch(label=label, color=colour) for label, colour in _BARS.values()]
        figure.legend(handles=patches, loc="upper center", bbox_to_anchor=(0.5, 0.93), ncols=3, frameon=False)
        figure.text(0.5, 0.02, _footnote(cases), ha="center", va="bottom", fontsize=9, color="#59636e")
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def _draw_case(axes: Axes, case: Case, scale: float) -> None:
    for place, (name, (_, colour)) in enumerate(_BARS.items()):
        _draw_bar(axes, -place, case.times[name], colour, scale)
    axes.set(xlim=(0, _ROOM_FOR_LABELS * scale), ylim=(0.5 - len(_BARS), 0.5), xticks=[], yticks=[])
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def _draw_bar(axes: Axes, place: int, time: Time, colour: str, scale: float) -> None:
    length = min(time.milliseconds, scale)
    tip = length * 1.05 if time.milliseconds > scale else length
    low, high = place - 0.42, place + 0.42
    axes.fill([0, length, tip, length, 0], [low, low, place, high, high], color=colour, linewidth=0)
    axes.annotate(str(time), (tip, place), xytext=(4, 0), textcoords="offset points", va="center")


def _footnote(cases: Sequence[Case]) -> str:
    lines = ["Medians. Each row has its own scale, and a pointed bar runs past its end."]
    if any(time.is_projected for case in cases for time in case.times.values()):
        lines.append("* Some runs were so slow that they were stopped, and their times projected from the part done.")
    return "\n".join(lines)
