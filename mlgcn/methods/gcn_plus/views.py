"""The sphere of rows with text, on which each view has a fixed share, however wide it is.

The views are the other features, coded as any dense rows are; the embeddings; and the n-grams,
which are TF-IDF already.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from mlgcn.methods.gcn_plus import spaces
from mlgcn.methods.gcn_plus.spaces import Columns
from mlgcn.numerics.matrices import column_sums, map_values
from mlgcn.numerics.side_by_side import SideBySide
from mlgcn.numerics.sparse_rows import SparseRows
from mlgcn.text.rows import Views

# Beside the n-grams' share of 1. At an equal share, embeddings blur the words of rare tags.
# They are not saved with a model, so changing one needs a migration.
_NUMBERS_SHARE, _EMBEDDINGS_SHARE = 0.5, 0.4
# More features than this are sparse, like the n-grams, and join their view.
_MOST_NUMBERS = 2000


class TextColumns(NamedTuple):
    """What is known of the columns of rows with text.

    Attributes:
        rarity: Less the rows that have each sparse column [s].
        centre: The mean embedding [e].
        numbers: Of the other features, if there are any.
    """

    rarity: Array
    centre: Array
    numbers: Columns | None = None

    @property
    def number_count(self) -> int:
        """How many columns come before the embeddings."""
        return 0 if self.numbers is None else len(self.numbers.rarity)


def measure(x: SparseRows, mask: Array, views: Views, ranks: bool) -> TextColumns:
    """Measures the rows [n, d] that `mask` [n] does not mark as padding."""
    p, e = views if views.numbers <= _MOST_NUMBERS else (0, 0)
    parts = SideBySide.split(x, p + e)
    numbers, embeddings = jnp.split(parts.dense, [p], axis=1)
    return TextColumns(
        -column_sums(map_values(lambda values: jnp.abs(jnp.sign(values)), parts.sparse)),
        embeddings.sum(axis=0) / mask.sum(),
        spaces.measure_columns(numbers, mask, ranks) if p else None,
    )


def coded(columns: TextColumns, x: SparseRows) -> SideBySide:
    """Returns the code of rows [m, d]. In it, a view's squared length is its share."""
    p = columns.number_count
    parts = SideBySide.split(x, p + len(columns.centre))
    numbers, embeddings = jnp.split(parts.dense, [p], axis=1)
    dense = [_EMBEDDINGS_SHARE**0.5 * spaces.unit_rows(embeddings - columns.centre)]
    if columns.numbers is not None:
        dense.append(_NUMBERS_SHARE**0.5 * spaces.unit_rows(spaces.coded(columns.numbers, numbers)))
    return SideBySide(jnp.hstack(dense), spaces.unit_rows(parts.sparse))


def observed(columns: TextColumns, x: SparseRows) -> Array | None:
    """Returns the features that are not text, centred and scaled, if they are narrow."""
    if columns.numbers is None:
        return None
    return spaces.observed(columns.numbers, SideBySide.split(x, columns.number_count).dense)
