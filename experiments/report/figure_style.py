"""What the figures share: their look, their labels, their scales and how they are saved."""

from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import font_manager

from mlgcn.runtime.files import atomic_write

from .elements import Picture
from .names import LINE_WIDTH, code_point, name_lines

PAGE_WIDTH = 7.0  # inches: both columns of a journal page
# Blue and vermilion are from Okabe and Ito's palette. Shape or position always says the same.
METHOD_COLOUR = "#0072B2"
REFERENCE_COLOUR = "#D55E00"
BAND_COLOUR = "#F1F1F1"
NOTE_STYLE: dict[str, Any] = {"size": 6, "bbox": {"facecolor": "white", "linewidth": 0, "pad": 0.5}}

_FONT = "DejaVu Sans"  # In one weight only: embedding a font takes longer than drawing a figure.
_STYLE = {
    "font.family": _FONT,
    "font.size": 7,
    "axes.titlesize": 7.5,
    "figure.labelsize": 7,
    "figure.titlesize": 8.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # Publishers refuse Type 3, the default.
    "text.parse_math": False,  # A dollar in a name is a dollar.
}


def save(picture: Picture, folder: Path) -> None:
    """Draws a picture as PNG and PDF, whatever the user's own Matplotlib settings are."""
    with matplotlib.style.context(["default", _STYLE]):
        figure = picture.draw()
        with atomic_write(folder / f"{picture.stem}.png") as file:
            figure.savefig(file, format="png")
        figure.set_layout_engine(None)  # The layout is the slow part, and is settled now.
        with atomic_write(folder / f"{picture.stem}.pdf") as file:
            # Without a date, the same results give the same file.
            figure.savefig(file, format="pdf", metadata={"CreationDate": None})


def drawable(name: str, width: int = LINE_WIDTH) -> str:
    """Returns a user's name in short lines, with code points for what the font lacks."""
    font = font_manager.get_font(font_manager.findfont(_FONT))
    text = "".join(c if font.get_char_index(ord(c)) else code_point(c) for c in name)
    return "\n".join(name_lines(text, width))


def off_scale(losses: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Finds the methods so far behind that an axis which reached them would squash the rest.

    The pack is the best three quarters of the methods, with their error bars. A method is off
    the scale if all its losses trail the pack by more than the pack's own width.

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
    pack = np.argsort(least)[: 3 * scored // 4]
    bars = np.nan_to_num(deviations)
    low, high = np.nanmin((losses - bars)[pack]), np.nanmax((losses + bars)[pack])
    return (least > high + (high - low)) & (high > low)
