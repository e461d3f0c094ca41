"""A metric against noise or against a setting, with a panel for each data set.

Up to six lines share a panel. More are split into groups, which are drawn side by side with their
own legends. The groups of a data set share one scale, and each repeats the reference.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from .figure_style import (
    LINE_HEIGHT,
    PAGE_WIDTH,
    REFERENCE_COLOUR,
    add_panel,
    add_text,
    drawable,
    line_count,
    off_scale,
    round_ticks,
)
from .names import direction, metric_title
from .pages import even_chunks
from .value_axis import ValueAxis

_ACROSS = 4
_DOWN = 5
_NOTE_SIZE = 6
# In inches.
_PANEL_HEIGHT = 1.15
_Y_TICKS_WIDTH = 0.44
_RIGHT_MARGIN = 0.14
_COLUMN_WIDTH = 3.3
_HANDLE_WIDTH = 0.26


class _Pen(NamedTuple):
    """A line's style: an Okabe-Ito colour, a marker, and the same marker as a text `glyph`."""

    colour: str
    marker: str
    glyph: str
    dashes: str = "-"


_PENS = (
    _Pen("#0072B2", "o", "●"),
    _Pen("#009E73", "s", "■"),
    _Pen("#CC79A7", "^", "▲"),
    _Pen("#000000", "x", "\N{MULTIPLICATION SIGN}"),
    _Pen("#56B4E9", "v", "▼"),
    _Pen("#E69F00", "P", "✚"),
)
_REFERENCE_PEN = _Pen(REFERENCE_COLOUR, "D", "◆", "--")


@dataclass(frozen=True, eq=False)
class Line:
    """A line in a chart. Its frames have a row for each point and a column for each data set."""

    name: str
    mean: pd.DataFrame
    deviation: pd.DataFrame


@dataclass(frozen=True)
class Chart:
    """The lines of one metric.

    Attributes:
        metric: The metric on the y-axis.
        axis: The x-axis.
        lines: The lines, without the reference.
        reference: A line to repeat in every panel.
        sign: The factor that turns a score into a loss, or 0 to keep outliers on the scale.
    """

    metric: str
    axis: ValueAxis
    lines: Sequence[Line]
    reference: Line | None = None
    sign: int = 0

    @cached_property
    def groups(self) -> list[list[tuple[Line, _Pen]]]:
        """The groups of lines that share a panel, each line with its pen."""
        chunks = even_chunks(self.lines, len(_PENS)) or [[]]
        reference = [(self.reference, _REFERENCE_PEN)] if self.reference else []
        return [[*reference, *zip(chunk, _PENS, strict=False)] for chunk in chunks]

    def pages(self, datasets: Sequence[str]) -> Iterator[tuple[list[str], list[int]]]:
        """Yields the data sets and the indices of the groups in each figure."""
        count = len(self.groups)
        for groups in even_chunks(range(count), _ACROSS):
            for chunk in even_chunks(datasets, _DOWN * (_ACROSS if count == 1 else 1)):
                yield chunk, groups


class _Panel(NamedTuple):
    """One group of `lines` on one data set. The `note` describes the lines that are not drawn."""

    dataset: str
    lines: Sequence[tuple[Line, _Pen]]
    limits: tuple[float, float] | None
    title: str
    note: str


def draw_curves(chart: Chart, datasets: Sequence[str], groups: Sequence[int]) -> Figure:
    """Draws one of the chart's `pages`."""
    is_grouped = len(groups) > 1
    across = len(groups) if is_grouped else _columns_for(len(datasets))
    width = min(PAGE_WIDTH, across * _COLUMN_WIDTH)
    # Side by side, a data set's panels share the first one's ticks.
    gap = 0.2 if is_grouped else _Y_TICKS_WIDTH
    step = (width - _Y_TICKS_WIDTH - _RIGHT_MARGIN + gap) / across
    lefts, panel_width = _Y_TICKS_WIDTH + step * np.arange(across), step - gap
    panel_height = _PANEL_HEIGHT * (1 if across > 2 or len(datasets) > 2 else 1.5)

    panels = [panel for name in datasets for panel in _panels(chart, name, groups, panel_width)]
    rows = [panels[start : start + across] for start in range(0, len(panels), across)]
    legends = _legends(chart, groups, across, panel_width)
    heading = drawable(f"{metric_title(chart.metric)} ({direction(chart.metric)})", width, 8.5)
    x_title = drawable(chart.axis.title, width - _Y_TICKS_WIDTH - _RIGHT_MARGIN)

    legend_top = 0.1 + 1.2 * LINE_HEIGHT * line_count(heading)
    legend_lines = max(sum(line_count(name) for name, _ in legend) for legend in legends)
    tops, bottom = [], legend_top + LINE_HEIGHT * legend_lines
    for row in rows:
        text_lines = max(line_count(panel.title) + line_count(panel.note) for panel in row)
        tops.append(bottom + 0.14 + LINE_HEIGHT * text_lines)
        bottom = tops[-1] + panel_height
    bottom += chart.axis.tick_height(panel_width)
    figure = Figure((width, bottom + LINE_HEIGHT * line_count(x_title) + 0.06))

    add_text(figure, width / 2, 0.05, heading, ha="center", va="top", size=8.5)
    centre = (_Y_TICKS_WIDTH + width - _RIGHT_MARGIN) / 2
    add_text(figure, centre, bottom, x_title, ha="center", va="top")
    for left, legend in zip(lefts, legends, strict=False):
        _draw_legend(figure, left, legend_top, legend)
    if not is_grouped and len(legends) > 1:  # The frame shows that all panels share it.
        _frame_legend(figure, legend_top, LINE_HEIGHT * legend_lines)
    for index, panel in enumerate(panels):
        left, top = lefts[index % across], tops[index // across]
        above_note = top - 0.03 - LINE_HEIGHT * line_count(panel.note)
        add_text(figure, left, above_note, panel.title, va="bottom")
        add_text(figure, left, top - 0.03, panel.note, va="bottom", size=_NOTE_SIZE)
        axes = add_panel(figure, left, top, panel_width, panel_height)
        # Ticks are slow to draw, so only the lowest panel of each column has them.
        chart.axis.apply(axes, panel_width, has_ticks=index + across >= len(panels))
        _draw_panel(axes, chart, panel)
    return figure


def _columns_for(panels: int) -> int:
    """Returns a number of columns that leaves few empty places in the grid of panels."""
    return 2 if panels == 4 else math.ceil(panels / math.ceil(panels / _ACROSS))


def _panels(chart: Chart, dataset: str, groups: Sequence[int], width: float) -> Iterator[_Panel]:
    """Yields a data set's panels. Their shared y-range covers every line except the outliers."""
    every = [*chart.lines, *([chart.reference] if chart.reference else [])]
    means = np.array([line.mean[dataset] for line in every])
    bars = np.nan_to_num([line.deviation[dataset] for line in every])
    is_shown = ~np.isnan(means).all(axis=1)
    if chart.sign:
        is_shown &= ~off_scale(chart.sign * means, bars)
    shown = list(itertools.compress(every, is_shown))
    limits = None
    if shown:
        low, high = np.nanmin((means - bars)[is_shown]), np.nanmax((means + bars)[is_shown])
        margin = max(0.06 * (high - low), 0.0005)
        limits = low - margin, high + margin

    for group in groups:
        lines = chart.groups[group]
        notes = [
            f"{pen.glyph} {_note(line.mean[dataset], chart.sign)}"
            for line, pen in lines
            if line not in shown
        ]
        yield _Panel(
            dataset,
            [(line, pen) for line, pen in lines if line in shown],
            limits,
            drawable(dataset, width + _RIGHT_MARGIN) if group == groups[0] else "",
            drawable(", ".join(notes), width, _NOTE_SIZE),
        )


def _note(means: pd.Series, sign: int) -> str:
    if means.isna().all():
        return "no score"
    return f"mean {means.mean():.3f} {'↑' if sign > 0 else '↓'}"


def _legends(
    chart: Chart, groups: Sequence[int], across: int, width: float
) -> list[list[tuple[str, _Pen]]]:
    """Returns the entries above each column of panels."""
    legends = [
        [(drawable(s.name, width - _HANDLE_WIDTH - 0.06), pen) for s, pen in chart.groups[group]]
        for group in groups
    ]
    if len(groups) > 1:
        return legends
    (entries,) = legends
    down = math.ceil(len(entries) / across)
    return [entries[start : start + down] for start in range(0, len(entries), down)]


def _frame_legend(figure: Figure, top: float, height: float) -> None:
    margin, (width, figure_height) = 0.04, figure.get_size_inches()
    corner = (_Y_TICKS_WIDTH - 2 * margin, figure_height - top - height - margin / 2)
    size = (width - _Y_TICKS_WIDTH - _RIGHT_MARGIN + 2 * margin, height + 1.5 * margin)
    frame = Rectangle(corner, *size, fill=False, edgecolor="0.7", linewidth=0.6)
    frame.set_transform(figure.dpi_scale_trans)
    figure.add_artist(frame)


def _draw_legend(
    figure: Figure, left: float, top: float, entries: Sequence[tuple[str, _Pen]]
) -> None:
    for name, pen in entries:
        x = left + np.linspace(0, _HANDLE_WIDTH - 0.05, 3)
        y = np.full(3, figure.get_figheight() - top - 0.4 * LINE_HEIGHT)
        handle = Line2D(x, y, markevery=[1], transform=figure.dpi_scale_trans, **_style(pen))
        figure.add_artist(handle)
        add_text(figure, left + _HANDLE_WIDTH, top, name, va="top", linespacing=1.1)
        top += LINE_HEIGHT * line_count(name)


def _draw_panel(axes: Axes, chart: Chart, panel: _Panel) -> None:
    dataset, order = panel.dataset, np.argsort(chart.axis.positions)
    for number, (line, pen) in enumerate(panel.lines):
        x, style = chart.axis.positions[order], _style(pen)
        y, bar = line.mean[dataset].to_numpy()[order], line.deviation[dataset].to_numpy()[order]
        if chart.axis.scale == "names" and pen is not _REFERENCE_PEN:
            # Categories have no order, so their points are not joined, and are offset a little.
            x = x + 0.1 * (number - (len(panel.lines) - 1) / 2)
            style["linestyle"] = "none"
        # One Line2D draws all the error bars, with a NaN as the gap between them.
        ends = np.column_stack([y - bar, y + bar, np.full_like(y, np.nan)])
        axes.add_artist(Line2D(x.repeat(3), ends.ravel(), color=pen.colour, lw=0.5, alpha=0.5))
        axes.add_artist(Line2D(x, y, **style, zorder=4 if pen is _REFERENCE_PEN else 3))

    axes.yaxis.set_visible(bool(panel.title and panel.limits))
    if panel.limits:
        ticks = round_ticks(*panel.limits, most=5)
        axes.hlines(ticks, 0, 1, "#DDDDDD", lw=0.4, zorder=0, transform=axes.get_yaxis_transform())
        axes.set_yticks(ticks if panel.title else [])
        axes.set_ylim(panel.limits)


def _style(pen: _Pen) -> dict[str, Any]:
    return {
        "color": pen.colour,
        "marker": pen.marker,
        "linestyle": pen.dashes,
        "linewidth": 0.9,
        "markersize": 3,
        "markeredgewidth": 0.7 if pen.marker == "x" else 0.2,
    }
