"""What the figures share: their look, their labels, their scales and how they are saved."""

import functools
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

from mlgcn.runtime.files import atomic_write

from .elements import Picture
from .names import code_point, name_lines, visible_line

PAGE_WIDTH = 7.0  # inches: both columns of a journal page
PAGE_HEIGHT = 9.5
FONT_SIZE = 7
LINE_HEIGHT = 0.118  # inches, at FONT_SIZE
# Blue and vermilion are from Okabe and Ito's palette. No meaning depends on colour alone.
METHOD_COLOUR = "#0072B2"
REFERENCE_COLOUR = "#D55E00"
BAND_COLOUR = "#F1F1F1"
NOTE_STYLE: dict[str, Any] = {"size": 6, "bbox": {"facecolor": "white", "linewidth": 0, "pad": 0.5}}

_FONT = "DejaVu Sans"  # In one weight only: embedding a font takes longer than drawing a figure.
_STYLE = {
    "font.family": _FONT,
    "font.size": FONT_SIZE,
    "figure.titlesize": 8.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.labelsize": 6.5,
    "ytick.labelsize": 6.5,
    "axes.titley": 1.0,  # Or else every draw measures the ticks to place the title.
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # Publishers refuse Type 3, the default.
    "text.parse_math": False,  # A "$" in a name must not start a formula.
}


def save(picture: Picture, folder: Path) -> None:
    """Draws a picture as PNG and PDF, whatever the user's own Matplotlib settings are."""
    with matplotlib.style.context(["default", _STYLE]):
        figure = picture.draw()
        with atomic_write(folder / f"{picture.stem}.png") as file:
            figure.savefig(file, format="png", pil_kwargs={"compress_level": 3})
        with atomic_write(folder / f"{picture.stem}.pdf") as file:
            # Without a date, the same results give the same file.
            figure.savefig(file, format="pdf", metadata={"CreationDate": None})


def drawable(name: str, inches: float, size: float = FONT_SIZE) -> str:
    """Wraps a name to a width in `inches`, and replaces missing glyphs with their code points."""
    font = font_manager.get_font(font_manager.findfont(_FONT))
    words = visible_line(name)
    text = "".join(c if font.get_char_index(ord(c)) else code_point(c) for c in words)
    for width in range(min(len(text), 200), 1, -1):
        wrapped = "\n".join(name_lines(text, width))
        if text_width(wrapped, size) <= inches:
            return wrapped
    return text


def text_width(text: str, size: float = FONT_SIZE) -> float:
    """Returns the inches that the longest line takes."""
    return max(sum(map(_advance, line)) for line in text.split("\n")) * size / 72


def line_count(text: str) -> int:
    return text.count("\n") + 1 if text else 0


def add_panel(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    """Adds axes at inches from the top left corner. Layout engines are too slow."""
    across, down = figure.get_size_inches()
    axes = figure.add_axes(
        (left / across, 1 - (top + height) / down, width / across, height / down)
    )
    # With no labels to place, a draw need not measure the ticks.
    axes.xaxis.set_label_coords(0.5, 0)
    axes.yaxis.set_label_coords(0, 0.5)
    return axes


def add_text(figure: Figure, left: float, top: float, text: str, **style: Any) -> None:
    """Adds text at inches from the top left corner."""
    height = figure.get_figheight()
    figure.text(left, height - top, text, transform=figure.dpi_scale_trans, **style)


@functools.cache
def _advance(character: str) -> float:
    """Returns a character's width, as a fraction of the font size."""
    font = font_manager.FontProperties(family=_FONT, size=100)
    between, bars = (
        text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        for text in (f"|{character}|", "||")
    )
    return (between - bars) / 100


def round_ticks(low: float, high: float, most: int) -> list[float]:
    """Returns round numbers between the limits, about `most` of them at most."""
    ticks = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [tick for tick in ticks if low <= tick <= high]


def off_scale(losses: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Finds the outliers: methods so much worse that an axis including them would hide the rest.

    Take the range of the best three quarters of the methods, with their error bars. A method is
    off the scale if all its losses exceed that range by more than the range's width.

    Args:
        losses: [methods, points]; lower is better, and NaN is no score.
        deviations: [methods, points], the half-lengths of the error bars.

    Returns:
        [methods] of bool.
    """
    least = np.fmin.reduce(losses, axis=1)
    scored = np.count_nonzero(~np.isnan(least))
    if scored < 3:
        return np.zeros(len(losses), bool)
    best = np.argsort(least)[: 3 * scored // 4]
    bars = np.nan_to_num(deviations)
    low, high = np.nanmin((losses - bars)[best]), np.nanmax((losses + bars)[best])
    return (least > high + (high - low)) & (high > low)
