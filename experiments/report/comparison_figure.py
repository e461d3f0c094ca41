"""All methods side by side at one noise level: the counterpart of the chapter's Figures 4 to 6."""

import string
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .figure_style import (
    BAND_COLOUR,
    METHOD_COLOUR,
    NOTE_STYLE,
    PAGE_WIDTH,
    REFERENCE_COLOUR,
    drawable,
    off_scale,
)
from .names import direction, metric_title
from .scores import Scores, Summary

_INCHES_PER_LINE = 0.105


def draw_comparison(
    scores: Scores, summaries: Sequence[Summary], datasets: Sequence[str]
) -> Figure:
    """Draws a dot plot of the methods for each data set (down) and metric (across)."""
    labels = [drawable(scores.label(method)) for method in scores.methods]
    lines = np.array([label.count("\n") + 1 for label in labels])
    edges = np.concatenate([[0], lines.cumsum()])
    panel_height = max(_INCHES_PER_LINE * edges[-1], 0.85) + 0.3
    figure = Figure((PAGE_WIDTH, len(datasets) * panel_height + 0.35), layout="constrained")
    grid = figure.subplots(len(datasets), len(summaries), squeeze=False)

    for row, dataset in zip(grid, datasets, strict=True):
        for axes, summary in zip(row, summaries, strict=True):
            _draw_panel(axes, scores, summary, dataset, edges)
        row[0].set_yticks(_centres(edges), labels)
        row[0].set_ylabel(drawable(dataset, width=12 + edges[-1] // 2), fontsize=8)
    for axes, summary, letter in zip(grid[0], summaries, string.ascii_lowercase, strict=False):
        axes.set_title(
            f"({letter}) {metric_title(summary.metric)}\n{direction(summary.metric)}", fontsize=7
        )
    return figure


def _draw_panel(
    axes: Axes, scores: Scores, summary: Summary, dataset: str, edges: np.ndarray
) -> None:
    means, deviations = summary.mean[dataset].to_numpy(), summary.deviation[dataset].to_numpy()
    heights = _centres(edges)
    far = off_scale(summary.sign * means[:, None], deviations[:, None])
    shown = ~far & ~np.isnan(means)
    is_reference = np.array(scores.methods) == scores.reference

    for top, bottom in zip(edges[::2], edges[1::2], strict=False):
        axes.axhspan(top, bottom, color=BAND_COLOUR, linewidth=0, zorder=0)
    for mean in means[shown & is_reference]:
        axes.axvline(mean, color=REFERENCE_COLOUR, linewidth=0.6, linestyle="--")
    for group, colour, marker in (
        (shown & ~is_reference, METHOD_COLOUR, "o"),
        (shown & is_reference, REFERENCE_COLOUR, "D"),
    ):
        x, y, bar = means[group], heights[group], np.nan_to_num(deviations[group])
        axes.hlines(y, x - bar, x + bar, color=colour, linewidth=0.8)
        axes.plot(x, y, marker, color=colour, markersize=2.8)
    best = shown & summary.is_best(dataset).to_numpy()
    axes.plot(means[best], heights[best], "ko", markersize=6, fillstyle="none", markeredgewidth=0.6)

    # Notes sit at the panel's worse edge.
    edge, side, arrow = (
        (0.99, "right", "{:.3f} →") if summary.sign > 0 else (0.01, "left", "← {:.3f}")
    )
    for mean, height in zip(means[~shown], heights[~shown], strict=True):
        note = "no score" if np.isnan(mean) else arrow.format(mean)
        transform = axes.get_yaxis_transform()
        axes.text(edge, height, note, transform=transform, ha=side, va="center", **NOTE_STYLE)

    axes.margins(x=0.08)
    axes.set(ylim=(edges[-1], 0), yticks=[])
    axes.tick_params(axis="y", length=0)
    axes.tick_params(axis="x", labelsize=6.5)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.xaxis.set_visible(bool(shown.any()))


def _centres(edges: np.ndarray) -> np.ndarray:
    return (edges[:-1] + edges[1:]) / 2
