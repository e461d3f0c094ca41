"""The training rows, prepared for comparing new ones with. It is not saved, but made anew."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.graph.leaves import Leaves, grow_leaves
from mlgcn.methods.gcn_plus import network, spaces, views
from mlgcn.methods.gcn_plus.denoising import Denoiser, fit_histograms, tabulate
from mlgcn.methods.gcn_plus.parts import Parts
from mlgcn.methods.gcn_plus.spaces import Columns
from mlgcn.methods.gcn_plus.views import TextColumns
from mlgcn.numerics.matrices import AnyMatrix, Matrix
from mlgcn.numerics.sparse_rows import SparseRows

# Up to here an exact search is as quick. No fewer rows are padded beyond it.
_MOST_ROWS_WITHOUT_LEAVES = 20_480
# The rarer n-grams are left to the linear machines.
_MOST_TEXT_INPUTS = 1024


class Survey(NamedTuple):
    """What follows from the n rows without their labels.

    Attributes:
        sphere: The rows on the sphere, where the graph is.
        denoiser: If dense rows are denoised.
        leaves: If dense rows are searched approximately.
        slots: Where each sparse column enters the network [d].
        observed: Rows with text in the observed space, as it takes long to pick that out.
        narrowed: Sparse rows as the network takes them [n, w].
    """

    sphere: AnyMatrix
    denoiser: Denoiser | None = None
    leaves: Leaves | None = None
    slots: Array | None = None
    observed: Array | None = None
    narrowed: Array | None = None

    def network_rows(self) -> Array:
        """Returns the n rows as the network takes them."""
        return jnp.asarray(self.sphere if self.narrowed is None else self.narrowed)


def coded(columns: Columns | TextColumns, x: Matrix) -> AnyMatrix:
    """Returns the code of rows [m, d], with or without text."""
    if isinstance(columns, Columns):
        return spaces.coded(columns, x)
    assert isinstance(x, SparseRows)
    return views.coded(columns, x)


def observed(columns: Columns | TextColumns, x: Matrix) -> Array | None:
    """Returns their place in the observed space, if they have one."""
    if isinstance(columns, Columns):
        return spaces.observed(columns, x)
    assert isinstance(x, SparseRows)
    return views.observed(columns, x)


def survey(x: Matrix, mask: Array, columns: Columns | TextColumns, parts: Parts) -> Survey:
    """Surveys the rows [n, d] that `mask` [n] does not mark as padding."""
    # The barriers make a fit and a loaded model compile this alike, and so round it alike.
    x, mask, columns = jax.lax.optimization_barrier((x, mask, columns))
    sphere = spaces.unit_rows(coded(columns, x))
    if isinstance(x, SparseRows):
        slots = network.slots_by_frequency(columns.rarity)
        dense_width = sphere.shape[1] - len(slots)
        room = len(slots) if isinstance(columns, Columns) else min(len(slots), _MOST_TEXT_INPUTS)
        width = dense_width + network.sparse_input_width(len(x), room)
        narrowed = network.narrowed(sphere, slots, width)
        found = Survey(sphere, slots=slots, observed=observed(columns, x), narrowed=narrowed)
        return jax.lax.optimization_barrier(found)
    assert isinstance(columns, Columns)
    has_leaves = parts.approximate and len(x) > _MOST_ROWS_WITHOUT_LEAVES
    code = functools.partial(spaces.feature_codes, columns)
    found = Survey(
        sphere,
        tabulate(fit_histograms(x, mask), code) if parts.denoising else None,
        grow_leaves(jnp.asarray(sphere)) if has_leaves else None,
    )
    return jax.lax.optimization_barrier(found)
