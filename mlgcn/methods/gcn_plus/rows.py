"""What a source is given: the training rows, and queries that are placed among them.

A training row can be a query too. It is then treated as new: its group is left out of the search,
and only the fold models that never saw its fold are asked about it.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.graph.affinity import weights_by_k
from mlgcn.graph.neighbours import Neighbours
from mlgcn.graph.sparse import Graph
from mlgcn.methods.gcn_plus import codes
from mlgcn.methods.gcn_plus.folds import FOLDS
from mlgcn.methods.gcn_plus.space import PlacedRows, Statistics
from mlgcn.methods.state import PerRow, RowMask
from mlgcn.numerics.matrices import AnyMatrix, Matrix
from mlgcn.validation import labelled_rows

# The squared distance on the sphere between rows that have nothing in common.
AT_RIGHT_ANGLES = 2
# Stands in for the distance of a neighbour that does not exist.
_FAR = 1e30
_LEAST_ROWS_TO_REPORT = 5000
_ABSENT: Any = None


class TrainingRows(NamedTuple):
    """What is known of the n training rows.

    Attributes:
        frequencies: Each label's frequency outside each fold [FOLDS, c].
        fold_weights: How much each fold's models count for a new row [FOLDS]. They sum to 1.
        statistics: What the rows say about their columns.
        x: Their features [n, d], dense or sparse.
        y: Their labels [n, c], with NaN where one is unknown.
        groups: Their groups [n].
        folds: Their folds [n].
        mask: False for padding [n].
        placed: The rows in their space. Only a saved model lacks this.
    """

    frequencies: Array
    fold_weights: Array
    statistics: Statistics
    x: PerRow
    y: PerRow
    groups: PerRow
    folds: PerRow
    mask: RowMask
    placed: PlacedRows = _ABSENT

    def search(
        self,
        sphere: AnyMatrix,
        k: int,
        origins: Array | None = None,
        stage: str | None = None,
        unlabelled: bool = False,
    ) -> Neighbours:
        """Returns each query's k + 1 nearest rows, since Eq. 1 needs the distance of one more.

        They are labelled, unless `unlabelled` ones may be, and outside the group of any origin.
        """
        among = self.mask if unlabelled else labelled_rows(self.y) & self.mask
        count = min(k + 1, len(among))
        left_out = self.folds if self.placed.coder.space.by_fold else self.groups
        return self.placed.search_index.search(sphere, count, origins, among, left_out, stage)

    def stage(self, name: str) -> str | None:
        """Returns the name under which a step reports progress, unless the rows are few."""
        return name if len(self.mask) >= _LEAST_ROWS_TO_REPORT else None


class Queries(NamedTuple):
    """m rows whose labels are to be estimated.

    Attributes:
        x: Their features [m, d].
        origins: The training row that each is, or was made from [m]; or None for new rows.
        sphere: Their denoised codes, scaled to length 1.
        squared_lengths: The squared lengths of those codes before that [m].
        noise: The estimated standard deviation of each row's noise [m].
        labelled_neighbours: Their nearest labelled training rows, if the space has a k.
        neighbours: Their nearest training rows, labelled or not.
        fold_weights: How much each fold's models count for each row [m, FOLDS].
        frequencies: The label frequencies under those weights [m, c].
    """

    x: Matrix
    origins: Array | None
    sphere: AnyMatrix
    squared_lengths: Array
    noise: Array
    labelled_neighbours: Neighbours
    neighbours: Neighbours
    fold_weights: Array
    frequencies: Array

    def average(self, by_fold: Array) -> Array:
        """Averages the fold models' estimates [FOLDS, m, c] under `fold_weights`."""
        return jnp.sum(self.fold_weights.T[:, :, None] * by_fold, axis=0)


def locate(
    rows: TrainingRows, x: Matrix, origins: Array | None = None, stage: str | None = None
) -> Queries:
    """Places rows [m, d] among the training rows. Give the `origins` of any that are not new."""
    coder, space = rows.placed.coder, rows.placed.coder.space
    if space.denoising:
        originals = None if origins is None else rows.x[origins]
        code, noise = coder.encode_denoised(jnp.asarray(x), originals)
    else:
        code, noise = coder.encode(x), jnp.zeros(len(x))  # type: ignore[assignment]
    sphere = codes.unit_rows(code)
    labelled = of_all = rows.search(sphere, space.k, origins, stage) if space.k else _ABSENT
    if space.k_of_all_rows:
        of_all = rows.search(sphere, space.k_of_all_rows, origins, stage, unlabelled=True)
    if origins is None:
        weights = jnp.broadcast_to(rows.fold_weights, (len(x), FOLDS))
    else:
        weights = jax.nn.one_hot(rows.folds[origins], FOLDS)
    lengths, frequencies = codes.squared_lengths(code), weights @ rows.frequencies
    return Queries(x, origins, sphere, lengths, noise, labelled, of_all, weights, frequencies)


def graph_of(neighbours: Neighbours, k: int) -> Graph:
    """Returns Eq. 1's graph with k neighbours, or with fewer where the list ends before k + 1."""
    indices, distances = (part[:, : k + 1] for part in neighbours)
    found = jnp.sum(distances < _FAR, axis=1)
    weights = jax.vmap(weights_by_k)(jnp.minimum(distances, _FAR), jnp.maximum(found - 1, 1))
    return Graph(indices[:, :-1], jnp.where(found[:, None] > 0, weights, 0))
