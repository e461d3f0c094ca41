"""All methods side by side at one noise level: the counterpart of the chapter's Figures 4 to 6."""

import string
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from .figure_style import (
    BAND_COLOUR,
    LINE_HEIGHT,
    METHOD_COLOUR,
    NOTE_STYLE,
    PAGE_HEIGHT,
    PAGE_WIDTH,
    REFERENCE_COLOUR,
    add_panel,
    add_text,
    drawable,
    line_count,
    off_scale,
    round_ticks,
    text_width,
)
from .names import direction, metric_title
from .pages import even_chunks
from .scores import Scores, Summary

METRICS_ACROSS = 4
_NAME_SIZE = 6.5
# In inches.
_NAME_WIDTH = 1.9
_INCHES_PER_LINE = 0.104
_HEADER_HEIGHT = 0.42
_TICKS_HEIGHT = 0.24
_GAP = 0.2


def comparison_pages(scores: Scores) -> list[list[str]]:
    """Returns the data sets in groups that fit a page."""
    panel = _panel_height(_names(scores)) + _TICKS_HEIGHT
    heights = [panel + _title_height(dataset) for dataset in scores.datasets]
    return even_chunks(scores.datasets, PAGE_HEIGHT - _HEADER_HEIGHT, heights)


def draw_comparison(
    scores: Scores, summaries: Sequence[Summary], datasets: Sequence[str]
) -> Figure:
    """Draws a dot plot of the methods for each data set (down) and metric (across)."""
    names = _names(scores)
    edges = np.cumsum([0, *map(line_count, names)])
    left = max(text_width(name, _NAME_SIZE) for name in names) + 0.12
    step = min((PAGE_WIDTH - left) / len(summaries), 2.6)
    panel_height = _panel_height(names)
    heights = [_title_height(dataset) + panel_height + _TICKS_HEIGHT for dataset in datasets]
    tops = _HEADER_HEIGHT + np.cumsum([0, *heights])
    width = max(left + step * len(summaries), *(text_width(_title(d), 8) + 0.1 for d in datasets))
    figure = Figure((width, tops[-1]))

    for column, summary in enumerate(summaries):
        title = f"({string.ascii_lowercase[column]}) {metric_title(summary.metric)}"
        header = f"{drawable(title, step - 0.05)}\n{direction(summary.metric)}"
        centre = left + column * step + (step - _GAP) / 2
        add_text(figure, centre, _HEADER_HEIGHT - 0.02, header, ha="center", va="bottom")
    for dataset, top in zip(datasets, tops, strict=False):
        add_text(figure, 0.05, top + 0.02, _title(dataset), va="top", size=8)
        for column, summary in enumerate(summaries):
            place = left + column * step, top + _title_height(dataset)
            axes = add_panel(figure, *place, step - _GAP, panel_height)
            _draw_panel(axes, scores, summary, dataset, edges)
            if column == 0:
                _name_rows(axes, names, edges)
    return figure


def _names(scores: Scores) -> list[str]:
    return [
        drawable(scores.marked_name(method), _NAME_WIDTH, _NAME_SIZE) for method in scores.methods
    ]


def _title(dataset: str) -> str:
    return drawable(dataset, PAGE_WIDTH - 0.1, size=8)


def _title_height(dataset: str) -> float:
    return 1.15 * LINE_HEIGHT * line_count(_title(dataset)) + 0.03


def _panel_height(names: Sequence[str]) -> float:
    return max(_INCHES_PER_LINE * sum(map(line_count, names)), 0.6)


def _draw_panel(
    axes: Axes, scores: Scores, summary: Summary, dataset: str, edges: np.ndarray
) -> None:
    means, deviations = summary.mean[dataset].to_numpy(), summary.deviation[dataset].to_numpy()
    heights = _centres(edges)
    far = off_scale(summary.sign * means[:, None], deviations[:, None])
    shown = ~far & ~np.isnan(means)
    is_reference = np.array(scores.methods) == scores.reference

    bands = [
        [(0, top), (1, top), (1, bottom), (0, bottom)]
        for top, bottom in zip(edges[::2], edges[1::2], strict=False)
    ]
    across = axes.get_yaxis_transform()
    stripes = PolyCollection(bands, facecolor=BAND_COLOUR, zorder=0, transform=across)
    axes.add_collection(stripes, autolim=False)
    for mean in means[shown & is_reference]:
        axes.axvline(mean, color=REFERENCE_COLOUR, linewidth=0.6, linestyle="--")
    for group, colour, marker in (
        (shown & ~is_reference, METHOD_COLOUR, "o"),
        (shown & is_reference, REFERENCE_COLOUR, "D"),
    ):
        x, y, bar = means[group], heights[group], np.nan_to_num(deviations[group])
        axes.hlines(y, x - bar, x + bar, color=colour, linewidth=0.8)
        axes.plot(x, y, marker, color=colour, markersize=2.8)
    best = shown & summary.is_best[dataset].to_numpy()
    axes.plot(means[best], heights[best], "ko", markersize=6, fillstyle="none", markeredgewidth=0.6)

    # A method that is not drawn gets a note, at the edge of the panel where scores are worse.
    edge, side, arrow = (
        (0.99, "right", "{:.3f} →") if summary.sign > 0 else (0.01, "left", "← {:.3f}")
    )
    for mean, height in zip(means[~shown], heights[~shown], strict=True):
        note = "no score" if np.isnan(mean) else arrow.format(mean)
        axes.text(edge, height, note, transform=across, ha=side, va="center", **NOTE_STYLE)

    axes.margins(x=0.08)
    axes.set_ylim(edges[-1], 0)
    axes.yaxis.set_visible(False)
    low, high = axes.get_xlim()
    ticks = round_ticks(low, high, most=3)
    axes.set_xticks(ticks)
    # A label at the very edge would run into the next panel's.
    room = 0.09 * (high - low)
    axes.set_xlim(min(low, ticks[0] - room), max(high, ticks[-1] + room))
    axes.xaxis.set_visible(bool(shown.any()))


def _name_rows(axes: Axes, names: Sequence[str], edges: np.ndarray) -> None:
    # Plain text takes a fraction of the time of tick labels.
    transform = axes.get_yaxis_text1_transform(3)[0]
    for name, y in zip(names, _centres(edges), strict=True):
        axes.text(0, y, name, transform=transform, ha="right", va="center", size=_NAME_SIZE)


def _centres(edges: np.ndarray) -> np.ndarray:
    return (edges[:-1] + edges[1:]) / 2
