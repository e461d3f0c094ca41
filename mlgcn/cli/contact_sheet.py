"""An audit's worst suspects as pictures, each beside neighbours with the opposite label."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import ImageOps

from mlgcn.cli.figures import CONTACT_SHEET, write_figure
from mlgcn.data import Dataset
from mlgcn.portable.pictures import in_threads, open_picture
from mlgcn.runtime.spreadsheets import printable
from mlgcn.workflows.audit import MOST_NEIGHBOURS, Suspect

_MOST_SUSPECTS, _ACROSS = 20, 2
_PIXELS, _DPI = 180, 130
# In inches.
_PICTURE, _CAPTION, _GAP = 1.4, 0.5, 0.4
_SUSPECT_COLOUR = "#b34700"


def draw_suspects(data: Dataset, suspects: Sequence[Suspect], path: Path) -> int:
    """Draws the first of the suspects, and returns how many."""
    shown, width = suspects[:_MOST_SUSPECTS], (1 + MOST_NEIGHBOURS) * _PICTURE + _GAP
    size = _ACROSS * width, max(math.ceil(len(shown) / _ACROSS), 1) * (_PICTURE + _CAPTION)
    figure, ids = Figure(figsize=size), data.ids or list(map(str, data.row_numbers))
    for number, suspect in enumerate(shown):
        rows, (down, across) = [suspect.row, *suspect.neighbours], divmod(number, _ACROSS)
        files = [next(filter(None, data.x.pictures["path"][row]), "") for row in rows]
        for place, (row, pixels) in enumerate(zip(rows, in_threads(_square, files), strict=True)):
            left = across * width + _GAP / 2 + place * _PICTURE
            bottom = size[1] - (down + 1) * (_PICTURE + _CAPTION) + 0.05
            box = np.array([left, bottom, 0.95 * _PICTURE, 0.95 * _PICTURE]) / np.tile(size, 2)
            axes = figure.add_axes(tuple(box), xticks=[], yticks=[], frame_on=False)
            axes.imshow(pixels)
            lines = textwrap.wrap(_verdict(suspect, is_neighbour=place > 0), 26, max_lines=2)
            title = "\n".join(map(printable, [*lines, ids[row][-26:]]))
            colour = "black" if place else _SUSPECT_COLOUR
            axes.set_title(title, fontsize=7, color=colour, pad=2, parse_math=False)
    write_figure(path, figure, CONTACT_SHEET, _DPI, private=True)
    return len(shown)


def _verdict(suspect: Suspect, is_neighbour: bool) -> str:
    if is_neighbour:
        return f"{'Lacks' if suspect.given else 'Has'} {suspect.tag}"
    return f"{'Wrong' if suspect.given else 'Missing'}? {suspect.tag} scores {suspect.score:.2f}"


def _square(path: str) -> np.ndarray:
    if not path:
        return np.full((_PIXELS, _PIXELS, 3), 240, np.uint8)
    return np.asarray(ImageOps.pad(open_picture(path, _PIXELS), (_PIXELS, _PIXELS), color="white"))
