"""A picture of the learned graph: its Laplacian embedding, once for each frequent label."""

import math
import textwrap
import warnings
from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from mlgcn.data import Dataset
from mlgcn.errors import notify
from mlgcn.files import atomic_write
from mlgcn.graph.affinity import learn_graph
from mlgcn.preparation import Scaling

_MOST_ROWS = 5000
_MOST_LABELS = 12
_DRAWN_EDGES = 2
# Orange and grey differ in lightness too, so the marks stay apart without colour vision.
_WITH, _WITHOUT, _EDGE = "#b34700", "#b8c4cc", "#e4e8eb"


def draw_graph(data: Dataset, k: int, path: Path) -> None:
    """Learns the graph from the scaled features alone, and draws it coloured by label."""
    rows = np.sort(np.random.RandomState(0).permutation(len(data.x))[:_MOST_ROWS])
    if len(rows) < len(data.x):
        notify(f"the drawing shows a random {len(rows):,} of the {len(data.x):,} rows")
    x, positive = data.x[rows], data.y[rows] == 1
    graph = learn_graph(Scaling.fit(x).apply(x), k=k)
    points = graph.embedding()
    ends = points[np.asarray(graph.indices)[:, :_DRAWN_EDGES]]
    edges = np.stack(np.broadcast_arrays(points[:, None], ends), axis=2).reshape(-1, 2, 2)

    labels = np.argsort(-positive.sum(axis=0), kind="stable")[:_MOST_LABELS]
    height = math.ceil(len(labels) / 4)
    width = math.ceil(len(labels) / height)
    figure = Figure(figsize=(max(3 * width, 6), 3 * height + 0.6), layout="constrained")
    size = np.clip(4000 / len(rows), 2, 20)
    for position, label in enumerate(labels, 1):
        axes = figure.add_subplot(height, width, position, xticks=[], yticks=[])
        has = positive[:, label]
        axes.add_collection(
            LineCollection(list(edges), colors=_EDGE, linewidths=0.4, zorder=0, rasterized=True)
        )
        axes.scatter(*points[~has].T, s=size, c=_WITHOUT, linewidths=0, rasterized=True)
        axes.scatter(*points[has].T, s=size, c=_WITH, linewidths=0, rasterized=True)
        axes.set_title(
            f"{textwrap.fill(data.label_names[label][:60], 30)} ({has.sum():,})",
            fontsize=10,
            parse_math=False,
        )
    which = f" (the {len(labels)} most frequent)" if len(labels) < positive.shape[1] else ""
    figure.suptitle(
        f"{data.name}: Laplacian embedding of the learned graph, "
        f"k = {k}\nRows with the label{which} are dark orange",
        fontsize=11,
        parse_math=False,
    )
    with atomic_write(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)
