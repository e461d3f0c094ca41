"""One metric against noise, with a small plot for each method in place of a tangle of lines."""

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
from .names import direction, metric_title, noise_text
from .scores import Scores, Summary

_PANEL_HEIGHT = 1.3
_INCHES_PER_LETTER = 0.06
# How much of a method's strip its curve spans.
_CURVE_WIDTH = 0.64


def draw_noise(scores: Scores, metric: str, datasets: Sequence[str]) -> Figure:
    """Draws a panel for each data set, with a strip for each method on the panel's one scale."""
    levels = sorted(scores.noise_levels)
    summaries = [scores.summary(metric, noise) for noise in levels]
    labels = [drawable(scores.label(method)) for method in scores.methods]
    width = min(PAGE_WIDTH, 1 + 1.5 * len(labels))
    label_length = _INCHES_PER_LETTER * max(map(len, "\n".join(labels).splitlines()))
    is_crowded = label_length > (width - 0.8) / len(labels)
    height = _PANEL_HEIGHT * len(datasets) + 0.7 + (label_length if is_crowded else 0.2)
    figure = Figure((width, height), layout="constrained")
    column = figure.subplots(len(datasets), squeeze=False)[:, 0]

    for axes, dataset in zip(column, datasets, strict=True):
        _draw_panel(axes, scores, summaries, dataset)
    column[0].set_title(f"{metric_title(metric)} ({direction(metric)})", fontsize=8.5)
    column[-1].set_xticks(range(len(labels)), labels, rotation=90 if is_crowded else 0)
    column[-1].set_xlabel(
        f"Noise rises from {noise_text(levels[0])} to {noise_text(levels[-1])} across each strip"
    )
    return figure


def _draw_panel(axes: Axes, scores: Scores, summaries: Sequence[Summary], dataset: str) -> None:
    means = np.column_stack([summary.mean[dataset] for summary in summaries])
    deviations = np.column_stack([summary.deviation[dataset] for summary in summaries])
    levels = np.array([summary.noise for summary in summaries])
    strips = np.arange(len(means))
    x = strips[:, None] + _CURVE_WIDTH * ((levels - levels[0]) / np.ptp(levels) - 0.5)
    sign = summaries[0].sign
    shown = ~off_scale(sign * means, deviations) & ~np.isnan(means).all(axis=1)
    is_reference = np.array(scores.methods) == scores.reference
    rivals = shown & ~is_reference

    for strip in strips[::2]:
        axes.axvspan(strip - 0.5, strip + 0.5, color=BAND_COLOUR, linewidth=0, zorder=0)
    for curve in means[shown & is_reference]:
        echoes = _joined(x[rivals]), _joined(np.broadcast_to(curve, x[rivals].shape))
        axes.plot(*echoes, "--", color=REFERENCE_COLOUR, linewidth=0.7)
    for group, colour, marker in (
        (rivals, METHOD_COLOUR, "o"),
        (shown & is_reference, REFERENCE_COLOUR, "D"),
    ):
        at, y, bar = _joined(x[group]), _joined(means[group]), _joined(deviations[group])
        axes.vlines(at, y - bar, y + bar, color=colour, linewidth=0.5, alpha=0.5)
        axes.plot(at, y, marker=marker, color=colour, markersize=2.2, linewidth=0.9)

    # Notes sit at the panel's worse edge.
    edge, side, arrow = (0.98, "top", "↑\n{:.2f}") if sign > 0 else (0.02, "bottom", "{:.2f}\n↓")
    for strip, curve in zip(strips[~shown], means[~shown], strict=True):
        note = "no\nscore" if np.isnan(curve).all() else arrow.format(np.nanmean(curve))
        transform = axes.get_xaxis_transform()
        axes.text(strip, edge, note, transform=transform, ha="center", va=side, **NOTE_STYLE)

    axes.set(xlim=(-0.5, len(strips) - 0.5), xticks=[])
    axes.set_ylabel(drawable(dataset, width=16), fontsize=8)
    axes.tick_params(axis="x", length=0)
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.grid(axis="y", color="#DDDDDD", linewidth=0.4)
    axes.set_axisbelow(True)
    if not shown.any():
        axes.set_yticks([])


def _joined(curves: np.ndarray) -> np.ndarray:
    """Returns [curves, points] as one line, with a NaN to lift the pen after each curve."""
    return np.pad(curves, ((0, 0), (0, 1)), constant_values=np.nan).ravel()
