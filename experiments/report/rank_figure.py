"""Demšar's critical-difference diagram."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .figure_style import (
    LINE_HEIGHT,
    METHOD_COLOUR,
    PAGE_WIDTH,
    add_panel,
    add_text,
    drawable,
    line_count,
    text_width,
)
from .scores import Scores
from .significance import Ranking

# In inches.
_NAME_WIDTH = 1.7
_BAR_HEIGHT = 0.09
_RULER_HEIGHT = 0.28


def draw_ranks(scores: Scores, ranking: Ranking, title: str) -> Figure:
    """Draws the mean ranks, with a bar over each group that the tests cannot tell apart."""
    import scikit_posthocs  # Slow to import, and not needed for a single data set.

    ranks, difference = ranking.mean_ranks, ranking.critical_difference
    methods = len(ranks)
    # The diagram takes p-values, and only compares them with its alpha.
    p_values = pd.DataFrame(1.0 - ranking.separated(), index=ranks.index, columns=ranks.index)

    figure = Figure()
    axes = add_panel(figure, 0, 0, 1, 1)  # Placed below, once the diagram's size is known.
    margin = 0.04 * (methods - 1)
    labels = scikit_posthocs.critical_difference_diagram(
        ranks,
        p_values,
        ax=axes,
        label_fmt_left="{label}",
        label_fmt_right="{label}",
        elbow_props={"color": "#333333", "linewidth": 0.6},
        marker_props={"s": 8, "clip_on": False},
        crossbar_props={"color": METHOD_COLOUR, "linewidth": 2.5, "marker": "s", "markersize": 1.5},
        text_h_margin=margin,
    )["labels"]

    # Row i of the diagram is at y = -i. Each gets the height that its bars or its names need.
    rows = [-math.floor(label.get_position()[1]) for label in labels]
    heights = np.full(max(rows) + 1, _BAR_HEIGHT)
    for label, row in zip(labels, rows, strict=True):
        method = label.get_text()
        name = drawable(f"{scores.marked_name(method)} ({ranks[method]:.2f})", _NAME_WIDTH)
        side = -1 if label.get_horizontalalignment() == "right" else 1
        label.set(text=name, x=label.get_position()[0] + side * margin / 3)
        heights[row] = max(heights[row], LINE_HEIGHT * line_count(name) + 0.04)
    depths = np.cumsum(heights) - heights / 2 - heights[0] / 2
    y, inches = np.arange(-max(rows) - 1, 1), -np.append(depths, depths[-1] + heights[-1])[::-1]
    scale = (lambda at: np.interp(at, y, inches), lambda at: np.interp(at, inches, y))
    axes.set_yscale("function", functions=scale)
    axes.set(xlim=(1 - margin, methods + margin), ylim=(y[0], 0))
    axes.set_xticks(range(1, methods + 1, math.ceil(methods / 24)))
    axes.spines["top"].set(visible=True, bounds=(1, methods))

    side_width = max(text_width(label.get_text()) for label in labels) + 0.15
    width = min(PAGE_WIDTH, 2 * side_width + max(2.8, 0.3 * methods))
    heading = drawable(title, width - 0.1, size=8.5)
    top = 1.2 * LINE_HEIGHT * line_count(heading) + _RULER_HEIGHT + 0.3
    height = top - inches[0]
    figure.set_size_inches(width, height)
    axes.set_position((side_width / width, 0, 1 - 2 * side_width / width, 1 - top / height))
    add_text(figure, width / 2, 0.05, heading, ha="center", va="top", size=8.5)
    _draw_ruler(axes, difference, methods)
    return figure


def _draw_ruler(axes: Axes, difference: float, methods: int) -> None:
    """Draws the critical difference above the axis, as far as the ranks go."""
    is_longer = 1 + difference > methods
    above, _, _ = axes.get_xaxis_text2_transform(72 * _RULER_HEIGHT)
    style: dict[str, Any] = {"transform": above, "clip_on": False}
    ruler = [1, min(1 + difference, methods)]
    axes.plot(ruler, [1, 1], "k|-", linewidth=0.9, markevery=[0] if is_longer else None, **style)
    note = f"Critical difference {difference:.2f}" + (", longer than the axis" if is_longer else "")
    axes.annotate(note, (1, 1), xycoords=above, xytext=(0, 5), textcoords="offset points")
