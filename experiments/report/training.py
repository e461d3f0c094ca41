"""The report's section on training: each fit's curves, and where it stopped."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from mlgcn.numerics.diagnostics import FitInfo

from .elements import Block, Entry, Heading, Paragraph, Picture, Table
from .figure_style import (
    LINE_HEIGHT,
    METHOD_COLOUR,
    PAGE_WIDTH,
    REFERENCE_COLOUR,
    add_panel,
    add_text,
    drawable,
    line_count,
    round_ticks,
)
from .names import file_stem
from .pages import even_chunks, part_note
from .scores import Scores

_ACROSS, _DOWN, _MOST_FIGURES = 4, 5, 4
_MOST_POINTS = 1000
_VALIDATION = "validation_loss"
# In inches.
_PANEL_HEIGHT, _Y_TICKS_WIDTH, _X_TICKS_HEIGHT, _GAP = 0.95, 0.5, 0.45, 0.08


class _Panel(NamedTuple):
    """The `curves` of one quantity in each repeat, and any of the `validation` loss beside them."""

    title: str
    curves: Sequence[np.ndarray]
    validation: Sequence[np.ndarray] = ()


def section(scores: Scores) -> Iterator[Block]:
    """Yields the curves and the table, for the fits at the first noise level."""
    fits = {
        pair: infos for pair, infos in scores.study.training.items() if pair[1] in scores.methods
    }
    if not fits:
        return
    yield Heading(2, "Training")
    panels = [
        panel
        for (dataset, method), infos in fits.items()
        for panel in _panels(scores.name(method), dataset, infos)
    ]
    pages, when = (
        even_chunks(panels, _ACROSS * _DOWN),
        scores.study.noise.at(scores.noise_levels[0]),
    )
    if len(pages) > _MOST_FIGURES:
        pages = pages[:_MOST_FIGURES]
        yield Paragraph("In a study this large, only the first training curves are drawn.")
    for page, shown in enumerate(pages):
        yield Picture(
            file_stem("training", page=page),
            f"Each repeat's training {when}, against the step. A dashed curve is the loss on the "
            f"rows that were held out for early stopping. Methods differ in what their loss is."
            f"{part_note(page, len(pages))}",
            partial(_draw, shown),
        )
    yield Table(
        file_stem("training", "steps"),
        f"The steps that a fit took {when}, and its other diagnostics, as means over the repeats.",
        ["Method", "Data set", "Steps", "Diagnostics"],
        [
            list(map(Entry, [scores.name(method), dataset, _steps(infos), _numbers(infos)]))
            for (dataset, method), infos in fits.items()
        ],
    )


def _panels(method: str, dataset: str, infos: Sequence[FitInfo]) -> Iterator[_Panel]:
    curves = _diagnostics(infos, axes=1)
    if losses := [each for info in infos if (each := np.asarray(info.losses)).ndim == 1]:
        yield _Panel(f"{method} on {dataset}: loss", losses, curves.pop(_VALIDATION, ()))
    yield from (_Panel(f"{method} on {dataset}: {name}", each) for name, each in curves.items())


def _diagnostics(infos: Sequence[FitInfo], axes: int) -> dict[str, list]:
    """Returns the repeats' values of the diagnostics that are numbers (0 axes) or curves (1)."""
    found: dict[str, list] = {}
    for info in infos:
        for name, value in (info.diagnostics or {}).items():
            if np.ndim(value) == axes:
                found.setdefault(name, []).append(value)
    return found


def _steps(infos: Sequence[FitInfo]) -> str:
    steps = [int(info.steps) for info in infos]
    spread = f" ({min(steps):,} to {max(steps):,})" if len(set(steps)) > 1 else ""
    return f"{np.mean(steps):,.0f}{spread}"


def _numbers(infos: Sequence[FitInfo]) -> str:
    means = (f"{name} {np.mean(each):.4g}" for name, each in _diagnostics(infos, axes=0).items())
    return ", ".join(means)


def _draw(panels: Sequence[_Panel]) -> Figure:
    step = PAGE_WIDTH / _ACROSS
    titles = [drawable(panel.title, step - 2 * _GAP) for panel in panels]
    title_height = LINE_HEIGHT * max(map(line_count, titles)) + 2 * _GAP
    row_height = title_height + _PANEL_HEIGHT + _X_TICKS_HEIGHT
    size = step * min(len(panels), _ACROSS), row_height * math.ceil(len(panels) / _ACROSS)
    figure = Figure(figsize=size)
    for number, (panel, title) in enumerate(zip(panels, titles, strict=True)):
        left, top = step * (number % _ACROSS), row_height * (number // _ACROSS) + title_height
        add_text(figure, left + _GAP, top - _GAP, title, va="bottom")
        width = step - _Y_TICKS_WIDTH - 2 * _GAP
        _plot(add_panel(figure, left + _Y_TICKS_WIDTH, top, width, _PANEL_HEIGHT), panel)
    return figure


def _plot(axes: Axes, panel: _Panel) -> None:
    pens = (panel.curves, METHOD_COLOUR, "-"), (panel.validation, REFERENCE_COLOUR, "--")
    for curves, colour, dashes in pens:
        lines = list(map(_points, curves))
        axes.add_collection(
            LineCollection(lines, colors=colour, linestyles=dashes, lw=0.6, alpha=0.7)
        )
    axes.autoscale_view()
    axes.set_xticks([tick for tick in round_ticks(*axes.get_xlim(), most=3) if tick >= 0])
    axes.set_xlabel("step")
    axes.xaxis.set_label_coords(0.5, -0.25)
    if len(panel.validation):
        axes.legend(axes.collections, ["training", "validation"], frameon=False)
    axes.set_yticks(round_ticks(*axes.get_ylim(), most=4))


def _points(curve: np.ndarray) -> np.ndarray:
    """Returns the steps and the values [., 2] that are finite, thinned if there are very many."""
    steps = np.flatnonzero(np.isfinite(curve))[:: len(curve) // _MOST_POINTS + 1]
    return np.column_stack([steps + 1, curve[steps]])
