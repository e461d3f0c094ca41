"""Demšar's critical-difference diagram."""

import math

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from .figure_style import METHOD_COLOUR, PAGE_WIDTH, drawable
from .scores import Scores
from .significance import Ranking

_INCHES_PER_LINE = 0.125


def draw_ranks(scores: Scores, ranking: Ranking, title: str) -> Figure:
    """Draws the mean ranks, with a bar over each group that the tests cannot tell apart."""
    import scikit_posthocs  # Slow to import, and a study of one data set does without it.

    ranks = ranking.mean_ranks.rename(lambda method: drawable(scores.label(method)))
    methods, difference = len(ranks), ranking.critical_difference
    # The diagram takes p-values, and only compares them with its alpha.
    p_values = pd.DataFrame(1.0 - ranking.separated(), index=ranks.index, columns=ranks.index)

    figure = Figure(layout=ConstrainedLayoutEngine(w_pad=0.12))
    axes = figure.subplots()
    margin = 0.04 * (methods - 1)
    artists = scikit_posthocs.critical_difference_diagram(
        ranks,
        p_values,
        ax=axes,
        label_fmt_left="{label} ({rank:.2f}) ",
        label_fmt_right=" ({rank:.2f}) {label}",
        label_props={"fontsize": 7.5},
        elbow_props={"color": "#333333", "linewidth": 0.6},
        marker_props={"s": 8},
        crossbar_props={"color": METHOD_COLOUR, "linewidth": 2.5, "marker": "s", "markersize": 1.5},
        text_h_margin=margin,
    )
    rows = 1 - math.floor(min(label.get_position()[1] for label in artists["labels"]))
    row_height = _INCHES_PER_LINE * max(1.3, *(label.count("\n") + 1 for label in ranks.index))
    is_wide = methods > 6 or max(map(len, ranks.index)) > 13
    figure.set_size_inches(PAGE_WIDTH if is_wide else 4.5, rows * row_height + 0.75)

    # The ruler sits above the axis, and stops where the ranks do.
    above = 0.33 / row_height
    ruler = [1, min(1 + difference, methods)]
    is_longer = 1 + difference > methods
    axes.plot(ruler, [above, above], "k|-", linewidth=0.9, markevery=[0] if is_longer else None)
    note = f"Critical difference {difference:.2f}" + (", longer than the axis" if is_longer else "")
    axes.annotate(note, (1, above), xytext=(0, 5), textcoords="offset points")
    axes.set(xlim=(1 - margin, methods + margin), ylim=(0.5 - rows, above + 0.2 / row_height))
    axes.set_xticks(range(1, methods + 1))
    axes.spines["top"].set(visible=True, bounds=(1, methods))
    figure.suptitle(title)
    return figure
