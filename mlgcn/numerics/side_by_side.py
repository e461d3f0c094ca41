"""A matrix whose first columns are dense and whose others are sparse."""

from collections.abc import Callable
from typing import Self

import flax.struct
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.sparse import csr_array, hstack

from mlgcn.numerics.sparse_rows import SparseRows


@flax.struct.dataclass
class SideBySide:
    """The matrix [`dense` | `sparse`], for the operations of `matrices` and `pairwise`."""

    dense: Array
    sparse: SparseRows

    @classmethod
    def split(cls, x: SparseRows, width: int) -> Self:
        """Makes the first `width` columns dense."""
        dense = jnp.zeros((len(x), width), x.dtype)
        if not width:
            return cls(dense, x)
        dense = dense.at[x.owners(), x.columns].add(x.values, mode="drop")
        is_kept = x.columns >= width
        kept_before = jnp.cumulative_sum(is_kept.astype(jnp.int32), include_initial=True)
        places = jnp.where(is_kept, kept_before[:-1], len(is_kept))
        values, columns = (
            jnp.zeros_like(part).at[places].set(part, mode="drop")
            for part in (x.values, x.columns - width)
        )
        starts = kept_before[x.starts].astype(jnp.int32)
        return cls(
            dense, SparseRows(values, columns, starts, x.width - width, x.longest, x.heaviest)
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The shape (n, d) of the whole matrix."""
        return len(self), self.dense.shape[1] + self.sparse.width

    def __len__(self) -> int:
        return len(self.sparse)

    def __matmul__(self, w: Array) -> Array:
        first, others = jnp.split(w, [self.dense.shape[1]])
        return self.dense @ first + self.sparse @ others

    def to_scipy(self) -> csr_array:
        """Returns a copy of the whole matrix on the host."""
        return hstack([csr_array(np.asarray(self.dense)), self.sparse.to_scipy()], format="csr")

    def map(self, function: Callable) -> Self:
        """Applies `function` to the dense part and to the sparse part."""
        return type(self)(function(self.dense), function(self.sparse))
