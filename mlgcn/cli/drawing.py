"""A picture of a graph: its Laplacian embedding, once for each frequent label."""

import math
import textwrap
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from mlgcn.cli.figures import GRAPH, write_figure
from mlgcn.data import Dataset, Edges
from mlgcn.errors import InputError, notify
from mlgcn.features.blocks import Blocks, RawRows
from mlgcn.features.numbers import fit_min_max
from mlgcn.features.preprocessor import Preprocessor
from mlgcn.features.transformer import Preprocessing
from mlgcn.graph.embedding import laplacian_embedding
from mlgcn.graph.learn import learn_graph
from mlgcn.runtime.spreadsheets import printable
from mlgcn.validation import Features

_MOST_ROWS = 5000
_MOST_LABELS = 12
# A piece of a given graph is drawn if it is at least this share of the largest.
_SMALLEST_PIECE, _MOST_PIECES, _MOST_LINES = 0.1, 16, 20_000
_DIRECTIONS = 50
# Sparse features are drawn from a dense copy, which scaling copies again.
_MOST_SPARSE_CELLS = 10**8
# Edges are drawn if they weigh this many times the mean.
_DRAWN_WEIGHT = 1.5
# Orange and grey differ in lightness too, so the marks stay apart without colour vision.
_WITH, _WITHOUT, _EDGE = "#b34700", "#b8c4cc", "#e4e8eb"


class _Drawn(NamedTuple):
    """A graph's `name`, the `rows` [m] to draw, their `affinity` [m, m], and the `lines` [e, 2]."""

    name: str
    rows: np.ndarray
    affinity: csr_array
    lines: np.ndarray


def draw_graph(data: Dataset, k: int, path: Path) -> None:
    """Draws the data's own graph, or else the one learned from its features, coloured by label."""
    drawn = _learned_graph(data, k) if data.edges is None else _given_graph(data.edges)
    rows, points = drawn.rows, _lay_out(drawn.affinity)
    if data.edges is not None:  # A given graph's few loosest nodes would take all the room.
        points = points.argsort(axis=0).argsort(axis=0)
    edges, positive = points[drawn.lines], data.y[rows] == 1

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
        # The rows are shuffled, so neither colour hides the other.
        colours = np.where(has, _WITH, _WITHOUT).tolist()
        axes.scatter(points[:, 0], points[:, 1], s=size, c=colours, linewidths=0, rasterized=True)
        axes.set_title(
            f"{textwrap.fill(printable(data.label_names[label][:60]), 30)} ({has.sum():,})",
            fontsize=10,
            parse_math=False,
        )
    which = f" (the {len(labels)} most frequent)" if len(labels) < positive.shape[1] else ""
    figure.suptitle(
        f"{printable(data.name)}: Laplacian embedding of {drawn.name}\n"
        f"Rows with the label{which} are dark orange",
        fontsize=11,
        parse_math=False,
    )
    write_figure(path, figure, GRAPH, dpi=150)


def _learned_graph(data: Dataset, k: int) -> _Drawn:
    rows = np.random.RandomState(0).permutation(len(data.y))[:_MOST_ROWS]
    if len(rows) < len(data.y):
        notify(f"the drawing shows a random {len(rows):,} of the {len(data.y):,} rows")
    x = _dense_features(_vectorised(data.x[rows]))
    affinity = learn_graph(fit_min_max(x).apply(x), k=k).to_scipy()
    lines = np.column_stack((affinity >= _DRAWN_WEIGHT / k).nonzero())
    return _Drawn(f"the learned graph, k = {k}", rows, affinity, lines)


def _given_graph(edges: Edges) -> _Drawn:
    """Keeps the largest pieces, and of a very large one the nodes nearest to its first."""
    affinity, random = edges.symmetric().to_scipy(), np.random.RandomState(0)
    pieces = connected_components(affinity)[1]
    _, firsts, sizes = np.unique(pieces, return_index=True, return_counts=True)
    starts = firsts[sizes >= _SMALLEST_PIECE * sizes.max()][:_MOST_PIECES]
    reached = [breadth_first_order(affinity, start)[0] for start in starts]
    rows = random.permutation(np.concatenate([r[: _MOST_ROWS // len(starts)] for r in reached]))
    if len(rows) < edges.nodes:
        notify(f"the drawing shows {len(rows):,} connected nodes of the {edges.nodes:,}")
    affinity = affinity[rows][:, rows]
    lines = random.permutation(np.column_stack(affinity.nonzero()))[:_MOST_LINES]
    return _Drawn("the given graph, as ranks", rows, affinity, lines)


def _vectorised(x: RawRows) -> Features:
    """Reduces rows of several blocks to their main directions, which can be drawn like numbers."""
    if not isinstance(x, Blocks):
        return x
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    _, features = Preprocessor.fit(Preprocessing(robust=False), x)
    left, lengths, _ = randomized_svd(features, _DIRECTIONS, random_state=0)
    return normalize(left * lengths)


def _dense_features(x: Features) -> np.ndarray:
    if isinstance(x, np.ndarray):
        return x
    if math.prod(x.shape) > _MOST_SPARSE_CELLS:
        raise InputError(
            f"--plot needs dense features, and {x.shape[0]:,} rows of {x.shape[1]:,} are over its "
            f"limit of {_MOST_SPARSE_CELLS:,} cells; leave out --plot, or use fewer columns"
        )
    return x.toarray()


def _lay_out(affinity: csr_array) -> np.ndarray:
    """Embeds each piece of the graph in a tile of its own; together they would shrink to points."""
    count, pieces = connected_components(affinity)
    if count > 1:
        notify(f"the graph falls into {count} pieces, which are drawn side by side")
    points = np.zeros((len(pieces), 2))
    for piece in range(count):
        members = np.flatnonzero(pieces == piece)
        if len(members) > 3:
            inner = laplacian_embedding(affinity[members][:, members], 2, seed=0)
            points[members] = 0.8 * (inner - inner.min(axis=0)) / np.ptp(inner, axis=0)
        points[members] += divmod(piece, math.ceil(math.sqrt(count)))
    return points
