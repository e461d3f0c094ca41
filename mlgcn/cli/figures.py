"""Writing figures, each with a mark by which a later command knows that it may replace it."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from mlgcn.errors import notify
from mlgcn.runtime.files import atomic_write
from mlgcn.runtime.outputs import Output

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def figure_output(name: str) -> Output:
    """Returns the kind of output that is a figure with this name."""
    return Output(
        name, (".png", ".pdf", ".svg"), lambda path: _mark(name).encode() in path.read_bytes()
    )


GRAPH, CONTACT_SHEET = figure_output("drawing of the graph"), figure_output("contact sheet")


def write_figure(
    path: Path, figure: "Figure", kind: Output, dpi: int, private: bool = False
) -> None:
    """Writes the format that the suffix names. The file appears whole or not at all."""
    metadata = {"Creator": _mark(kind.name)}
    with (
        atomic_write(path, private) as file,
        warnings.catch_warnings(record=True, action="always") as caught,
    ):
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=dpi, metadata=metadata)
    if any(str(warning.message).startswith("Glyph") for warning in caught):
        notify("the drawing's font lacks some letters of the tags")


def _mark(name: str) -> str:
    return f"mlgcn {name}"
