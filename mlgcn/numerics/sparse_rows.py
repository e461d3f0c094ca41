"""A compressed sparse row (CSR) matrix with static shapes, and the products x @ w and x^T @ g."""

import functools
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_batching import custom_vmap

from mlgcn.runtime.padding import next_power_of_two, round_up

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# `SparseRows.heaviest` bounds the number of values in this many rows.
MINIBATCH_ROWS = 128
_LEAST_CAPACITY, _MOST_TO_DOUBLE = 1024, 2**21
# A scatter adds this many elements at a time, so that they stay in the cache.
_SCATTER_ELEMENTS = 2**17
# On an accelerator, a product holds this many terms at a time, which is 64 MB.
_ACCELERATOR_ELEMENTS = 2**24
# On a CPU, a product is about three times as slow unless w's columns are a multiple of this.
_VECTOR_WIDTH = 8


class Capacity(NamedTuple):
    """The static sizes of `SparseRows`: how many `values` fit, and its two bounds on rows."""

    values: int = 0
    longest: int = 0
    heaviest: int = 0

    @classmethod
    def of(cls, x: "csr_array") -> Self:
        """Returns the capacity that `x` needs."""
        lengths = np.sort(np.diff(x.indptr))
        bounds = int(lengths[-1]), int(lengths[-MINIBATCH_ROWS:].sum())
        return cls(capacity_for(x.nnz), *map(next_power_of_two, bounds))


@flax.struct.dataclass
class SparseRows:
    """A matrix [n, d] whose row i is `values[starts[i]:starts[i + 1]]`, in those `columns`.

    The capacity and the bounds are rounded up, so that similar data shares a compiled program.

    Attributes:
        values: The stored values, padded with zeros [capacity].
        columns: The column of each value, padded with zeros [capacity].
        starts: Where each row starts in `values`, and where the last one ends [n + 1].
        width: The number of columns, d.
        longest: An upper bound on the number of values in one row.
        heaviest: An upper bound on the number of values in any `MINIBATCH_ROWS` rows together.
    """

    values: Array
    columns: Array
    starts: Array
    width: int = flax.struct.field(pytree_node=False)
    longest: int = flax.struct.field(pytree_node=False)
    heaviest: int = flax.struct.field(pytree_node=False)

    @classmethod
    def within(cls, x: "csr_array", least: Capacity) -> Self:
        """Converts `x` on the host, with the capacity that it needs or `least` if that is more."""
        capacity, longest, heaviest = map(max, Capacity.of(x), least)
        rows: Any = cls.from_scipy(x, capacity)
        return rows.replace(longest=min(longest, rows.width), heaviest=heaviest)

    @classmethod
    def from_scipy(cls, x: "csr_array", capacity: int | None = None) -> Self:
        """Converts `x` on the host. A given `capacity` fixes all static sizes, whatever x holds."""
        if capacity is None:
            capacity, longest, heaviest = Capacity.of(x)
        else:
            longest = heaviest = capacity
        padding = (0, capacity - x.nnz)
        values, columns = np.pad(x.data, padding), np.pad(x.indices.astype(np.int32), padding)
        arrays: tuple[Any, Any, Any] = (values, columns, x.indptr.astype(np.int32))
        width = int(x.shape[1])
        return cls(*arrays, width=width, longest=min(longest, width), heaviest=heaviest)

    @classmethod
    def of_equal_rows(cls, values: Array, columns: Array, width: int) -> Self:
        """Returns the matrix whose n rows each have k `values` in `columns`, both [n, k]."""
        n, k = values.shape
        starts, columns = k * jnp.arange(n + 1, dtype=jnp.int32), columns.astype(jnp.int32)
        return cls(values.ravel(), columns.ravel(), starts, width, k, MINIBATCH_ROWS * k)

    def to_scipy(self) -> "csr_array":
        """Returns a copy on the host, without the spare capacity."""
        from scipy.sparse import csr_array

        starts = np.array(self.starts)
        values, columns = (np.array(part)[: starts[-1]] for part in (self.values, self.columns))
        return csr_array((values, columns, starts), shape=self.shape)

    @property
    def shape(self) -> tuple[int, int]:
        """The shape (n, d)."""
        return len(self), self.width

    @property
    def dtype(self) -> np.dtype:
        """The type of the values."""
        return self.values.dtype

    def __len__(self) -> int:
        return self.starts.shape[-1] - 1

    def __matmul__(self, w: Array) -> Array:
        """Returns x @ w for w [d, ...]. It is differentiable in w, in reverse mode only."""
        dtype = jnp.result_type(self.values, w)
        flat = _product(self, jnp.asarray(w, dtype).reshape(len(w), -1))
        return flat.reshape(len(self), *w.shape[1:])

    def with_values(self, values: Array) -> Self:
        """Returns the matrix with other `values` [capacity] in the same places."""
        return self.replace(values=values)  # type: ignore[attr-defined]

    def renumbered(self, places: Array, width: int) -> Self:
        """Returns the matrix of this `width` in which column j has moved to `places[j]`."""
        columns = places.at[self.columns].get(mode="promise_in_bounds", wrap_negative_indices=False)
        return self.replace(columns=columns, width=width)  # type: ignore[attr-defined]

    def first(self, count: Array) -> Self:
        """Empties all rows after the first `count`. The result is valid only for products."""
        end = jnp.take(self.starts, count, mode="clip")
        return self.replace(starts=jnp.minimum(self.starts, end))  # type: ignore[attr-defined]

    def owners(self) -> Array:
        """Returns each value's row number [capacity]. Padding counts as part of the last row."""
        return rows_of(self.starts, len(self.values))


def capacity_for(values: int) -> int:
    """Returns the capacity that holds this many values."""
    capacity = max(next_power_of_two(values), _LEAST_CAPACITY)
    # With millions of values, doubling wastes more time on padding than it saves in compiling.
    return capacity if capacity <= _MOST_TO_DOUBLE else round_up(values, capacity // 8)


def rows_of(starts: Array, capacity: int) -> Array:
    """Returns each value's row number [capacity], given the rows' `starts` [n + 1]."""
    return jnp.cumsum(jnp.zeros(capacity, jnp.int32).at[starts[1:-1]].add(1, mode="drop"))


def add_transposed_product(total: Array, x: SparseRows, g: Array) -> Array:
    """Returns total [d, h] + x^T @ g, for g [n, h]. The time grows with x's values, not with d."""
    entries = x.values, x.owners(), x.columns
    return _add_terms(total, entries, x.starts[-1], g, _SCATTER_ELEMENTS)


def _add_terms(
    total: Array, entries: tuple[Array, Array, Array], count: Array, g: Array, elements: int
) -> Array:
    """Adds value * g[source] to total[target], for `entries` of values, sources and targets.

    It holds about so many `elements` at a time. The values after the first `count` must be 0, and
    whole slices of those are skipped.
    """
    capacity = len(entries[0])
    size = min(max(elements // g.shape[1], 1), capacity)
    padded = [jnp.pad(part, (0, -capacity % size)) for part in entries]
    g = jax.lax.optimization_barrier(jnp.asarray(g))  # Or XLA recomputes g for every value.

    def add_slice(number: Array, total: Array) -> Array:
        values, sources, targets = (
            jax.lax.dynamic_slice_in_dim(part, number * size, size) for part in padded
        )
        terms = values[:, None] * g.at[sources].get(mode="promise_in_bounds")
        return total.at[targets].add(terms.astype(total.dtype), mode="promise_in_bounds")

    return jax.lax.fori_loop(0, -(-count // size), add_slice, total)


def sparse_product(x: SparseRows, w: Array) -> Array:
    """Returns x @ w for w [d, h], with no rule for batching or for derivatives."""
    return jax.lax.platform_dependent(x, w, cpu=_native_product, default=_product_in_slices)


_kernel = custom_vmap(sparse_product)


def _product_in_slices(x: SparseRows, w: Array) -> Array:
    """On a GPU or TPU, JAX's own product would form the terms [capacity, h] all at once."""
    count = x.starts[-1]
    values = jnp.where(jnp.arange(len(x.values)) < count, x.values, 0)  # `first` leaves the others.
    zeros = jnp.zeros((len(x), w.shape[1]), w.dtype)
    return _add_terms(zeros, (values, x.columns, x.owners()), count, w, _ACCELERATOR_ELEMENTS)


def _native_product(x: SparseRows, w: Array) -> Array:
    """JAX's product for the CPU, which skips the padding but has no batching rule of its own."""
    from jax.experimental.sparse import BCSR

    # If x has few values, padding w would take longer than the product itself.
    spare = -w.shape[1] % _VECTOR_WIDTH if len(x.values) >= len(w) else 0
    padded = jnp.pad(w, ((0, 0), (0, spare)))
    product = BCSR((x.values.astype(w.dtype), x.columns, x.starts), shape=x.shape) @ padded
    return product[:, : w.shape[1]]


@_kernel.def_vmap
def _batched_kernel(size: int, batched: list, x: SparseRows, w: Array) -> tuple[Array, bool]:
    if not any(jax.tree.leaves(batched[0])):
        side_by_side = _kernel(x, jnp.moveaxis(w, 0, 1).reshape(x.width, -1))
        return jnp.moveaxis(side_by_side.reshape(len(x), size, -1), 1, 0), True

    def one(number: Array) -> Array:
        pick = functools.partial(_pick_from_batch, number)
        return _kernel(*jax.tree.map(pick, [x, w], list(batched)))

    return jax.lax.map(one, jnp.arange(size)), True


def _pick_from_batch(number: Array, array: Array, is_batched: bool) -> Array:
    return array[number] if is_batched else array


@jax.custom_vjp
def _product(x: SparseRows, w: Array) -> Array:
    return _kernel(x, w)


def _forward(x: SparseRows, w: Array) -> tuple[Array, SparseRows]:
    return _kernel(x, w), x


def _backward(x: SparseRows, g: Array) -> tuple[None, Array]:
    return None, add_transposed_product(jnp.zeros((x.width, g.shape[1]), g.dtype), x, g)


_product.defvjp(_forward, _backward)
