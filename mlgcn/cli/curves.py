"""Precision-recall curves, as a drawing or as a sheet of their points."""

import math
import textwrap
from pathlib import Path

from mlgcn.cli.figures import figure_output, write_figure
from mlgcn.cli.sheets import sheet_output, write_sheet
from mlgcn.errors import notify
from mlgcn.runtime.outputs import Output
from mlgcn.runtime.spreadsheets import printable
from mlgcn.workflows.evaluate import Evaluation

_HEADER = ["tag", "threshold", "precision", "recall"]
_SHEET = sheet_output("table of curves", lambda header: header == _HEADER)
_DRAWING = figure_output("drawing of curves")
CURVES = Output(
    "file of curves",
    (*_DRAWING.suffixes, *_SHEET.suffixes),
    lambda path: (_DRAWING if _is_drawing(path) else _SHEET).recognises(path),
)

_MOST_DRAWN_LABELS, _PANELS_ACROSS = 35, 6
_CURVE, _POINT, _PRIOR = "#1f5f8b", "#b34700", "#8a97a0"


def write_curves(path: Path, evaluation: Evaluation) -> None:
    """Writes the curves of the labels that have a positive, the commonest first."""
    positives = {name: scores["positives"] for name, scores in evaluation.per_label.items()}
    labels = sorted(filter(positives.get, positives), key=positives.__getitem__, reverse=True)
    if _is_drawing(path):
        _draw(path, evaluation, labels)
        return
    points = (
        [name, *point] for name in labels for point in zip(*evaluation.curve(name), strict=True)
    )
    write_sheet(path, _HEADER, points)


def _is_drawing(path: Path) -> bool:
    return path.suffix.lower() in _DRAWING.suffixes


def _draw(path: Path, evaluation: Evaluation, labels: list[str]) -> None:
    from matplotlib.figure import Figure

    if len(labels) > _MOST_DRAWN_LABELS:
        notify(f"the drawing shows the {_MOST_DRAWN_LABELS} commonest labels; a .csv file has all")
    panels = [None, *labels[:_MOST_DRAWN_LABELS]]
    down = math.ceil(len(panels) / _PANELS_ACROSS)
    across = math.ceil(len(panels) / down)
    figure = Figure(figsize=(max(2.2 * across + 0.6, 6), 2.2 * down + 0.9), layout="constrained")
    pooled = {name: evaluation.metrics[f"micro_{name}"] for name in ("precision", "recall")}
    for position, label in enumerate(panels, 1):
        axes = figure.add_subplot(down, across, position, xlim=(0, 1.03), ylim=(0, 1.03))
        curve = evaluation.curve(label)
        scores = pooled if label is None else evaluation.per_label[label]
        axes.step(curve.recall, curve.precision, where="post", color=_CURVE)
        axes.axhline(curve.precision[0], color=_PRIOR, linestyle=":")
        if scores["recall"]:
            axes.plot(scores["recall"], scores["precision"], "o", color=_POINT)
        title = "All labels, pooled" if label is None else f"{label[:48]} ({scores['positives']:,})"
        axes.set_title(textwrap.fill(printable(title), 26), fontsize=9, parse_math=False)
        axes.tick_params(labelsize=8)
    figure.supxlabel("Recall")
    figure.supylabel("Precision")
    figure.suptitle("The dot is the model's rule, and the dotted line is chance", fontsize=10)
    write_figure(path, figure, _DRAWING, dpi=130)
