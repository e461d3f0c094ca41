"""The code of rows that have several views: numbers, embeddings and TF-IDF terms.

Each view gets a fixed share of the code's squared length, so many terms cannot drown a few numbers.
"""

from typing import NamedTuple

import jax.numpy as jnp
import msgspec
from jax import Array

from mlgcn.methods.gcn_plus import codes
from mlgcn.methods.gcn_plus.codes import ColumnStatistics
from mlgcn.methods.gcn_plus.pilot import Pilot
from mlgcn.numerics.side_by_side import SideBySide
from mlgcn.numerics.sparse_rows import SparseRows


class ViewShares(msgspec.Struct, frozen=True):
    """The leading columns that are views of their own. All other columns have a share of 1.

    Attributes:
        numbers: How many columns of numbers come first.
        embeddings: How many columns of embeddings follow.
        numbers_share: The numbers' share.
        embeddings_share: The embeddings' share.
    """

    numbers: int
    embeddings: int
    numbers_share: float
    embeddings_share: float

    def split(self, x: SparseRows) -> tuple[Array, Array, SparseRows]:
        """Returns the numbers and the embeddings, both dense, and the terms."""
        parts = SideBySide.split(x, self.numbers + self.embeddings)
        numbers, embeddings = jnp.split(parts.dense, [self.numbers], axis=1)
        return numbers, embeddings, parts.sparse


class ViewStatistics(NamedTuple):
    """What the training rows say about each view.

    Attributes:
        document_counts: The number of rows that have each term [s].
        mean_embedding: The mean of the embeddings [e].
        numbers: The statistics of the numbers, if there are any.
    """

    document_counts: Array
    mean_embedding: Array
    numbers: ColumnStatistics | None = None

    @property
    def rarity(self) -> Array:
        """A number for each term [s] that is greater for rarer ones."""
        return -self.document_counts


def measure(
    views: ViewShares, x: SparseRows, mask: Array, harmonics: int, pilot: Pilot | None
) -> ViewStatistics:
    """Measures rows [n, d]. The other arguments are those of `codes.measure`."""
    numbers, embeddings, terms = views.split(x)
    return ViewStatistics(
        codes.document_counts(terms),
        embeddings.sum(axis=0) / mask.sum(),
        codes.measure(numbers, mask, harmonics, False, pilot) if views.numbers else None,
    )


def encode(views: ViewShares, statistics: ViewStatistics, x: SparseRows) -> SideBySide:
    """Returns the code of rows [m, d], in which each view's squared length is its share."""
    numbers, embeddings, terms = views.split(x)
    dense = [views.embeddings_share**0.5 * codes.unit_rows(embeddings - statistics.mean_embedding)]
    if statistics.numbers is not None:
        code = codes.encode(statistics.numbers, numbers)
        dense.append(views.numbers_share**0.5 * codes.unit_rows(code))
    return SideBySide(jnp.hstack(dense), codes.unit_rows(terms))
