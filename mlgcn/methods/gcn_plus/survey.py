"""The training rows, prepared for comparing new ones with. It is not saved, but made anew."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.graph.leaves import Leaves, grow_leaves
from mlgcn.methods.gcn_plus import network, spaces
from mlgcn.methods.gcn_plus.denoising import Denoiser, fit_histograms, tabulate
from mlgcn.methods.gcn_plus.parts import Parts
from mlgcn.methods.gcn_plus.spaces import Columns
from mlgcn.numerics.matrices import Matrix
from mlgcn.numerics.sparse_rows import SparseRows

# Up to here an exact search is as quick. No fewer rows are padded beyond it.
_MOST_ROWS_WITHOUT_LEAVES = 20_480


class Survey(NamedTuple):
    """What follows from the n rows without their labels.

    Attributes:
        sphere: The rows on the sphere, where the graph is.
        denoiser: If dense rows are denoised.
        leaves: If dense rows are searched approximately.
        slots: Where each sparse column enters the network [d].
        narrowed: Sparse rows as the network takes them [n, w].
    """

    sphere: Matrix
    denoiser: Denoiser | None = None
    leaves: Leaves | None = None
    slots: Array | None = None
    narrowed: Array | None = None

    def network_rows(self) -> Array:
        """Returns the n rows as the network takes them."""
        return jnp.asarray(self.sphere if self.narrowed is None else self.narrowed)


def survey(x: Matrix, mask: Array, columns: Columns, parts: Parts) -> Survey:
    """Surveys the rows [n, d] that `mask` [n] does not mark as padding."""
    # The barriers make a fit and a loaded model compile this alike, and so round it alike.
    x, mask, columns = jax.lax.optimization_barrier((x, mask, columns))
    sphere = spaces.unit_rows(spaces.coded(columns, x))
    if isinstance(x, SparseRows):
        slots = network.slots_by_frequency(columns.rarity)
        narrowed = network.narrowed(sphere, slots, network.sparse_input_width(*x.shape))
        return jax.lax.optimization_barrier(Survey(sphere, slots=slots, narrowed=narrowed))
    has_leaves = parts.approximate and len(x) > _MOST_ROWS_WITHOUT_LEAVES
    code = functools.partial(spaces.feature_codes, columns)
    found = Survey(
        sphere,
        tabulate(fit_histograms(x, mask), code) if parts.denoising else None,
        grow_leaves(jnp.asarray(sphere)) if has_leaves else None,
    )
    return jax.lax.optimization_barrier(found)
