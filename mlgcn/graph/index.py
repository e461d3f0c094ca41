"""An index over rows: the one interface through which methods search for nearest neighbours."""

from typing import Literal, Self

import flax.struct
import jax.numpy as jnp
from jax import Array

from mlgcn.graph.leaves import SEARCHED_ROWS, Leaves, grow_leaves, search_leaves
from mlgcn.graph.neighbours import Neighbours, RowFilter, nearest, top_k
from mlgcn.numerics.blocks import map_blocks
from mlgcn.numerics.matrices import AnyMatrix, take_rows
from mlgcn.numerics.pairwise import inner_products
from mlgcn.numerics.side_by_side import SideBySide
from mlgcn.numerics.sparse_rows import SparseRows

Kind = Literal["euclidean", "cosine", "tree"]

# With more dense rows than this, the time that `nearest` saves outweighs its longer compilation.
_MOST_ROWS_TO_RANK = 20_000


@flax.struct.dataclass
class Index:
    """The `rows` [n, d] to search. Building and searching can both be traced."""

    rows: AnyMatrix
    leaves: Leaves | None
    kind: Kind = flax.struct.field(pytree_node=False)

    @classmethod
    def build(cls, rows: AnyMatrix, kind: Kind = "euclidean") -> Self:
        """Indexes the rows [n, d] for one kind of search.

        - "euclidean" is exact, and its distances are differentiable. The rows are dense. Centre
          them first, because a large offset destroys float32 distances.
        - "cosine" is exact. The rows have length 1, and are dense or sparse.
        - "tree" approximates "cosine" for dense rows.
        """
        return cls(rows, grow_leaves(jnp.asarray(rows)) if kind == "tree" else None, kind)

    def search(
        self,
        queries: AnyMatrix,
        count: int,
        exclude: Array | None = None,
        mask: Array | None = None,
        groups: Array | None = None,
        stage: str | None = None,
    ) -> Neighbours:
        """Finds the `count` rows nearest to each query.

        Args:
            queries: The rows to search for [m, d], centred or scaled as the rows are.
            count: The length of each list. A short one is padded with row 0 at infinite distance.
            exclude: For each query, the index of a row to leave out [m], usually the query itself.
            mask: False for the rows that no query may find, such as padding [n].
            groups: Each row's group number [n]. An excluded row's whole group is then left out.
            stage: The name under which a "cosine" or "tree" search reports its progress.
        """
        if self.kind == "euclidean":
            return nearest(self.rows, queries, count, exclude, mask, groups)
        n, d = self.rows.shape
        mask = jnp.ones(n, bool) if mask is None else mask
        groups = jnp.arange(n) if groups is None else groups
        is_dense = not isinstance(self.rows, SparseRows | SideBySide)
        # Between rows of length 1, the Euclidean distance ranks as the cosine does.
        use_nearest = self.kind == "cosine" and is_dense and n > _MOST_ROWS_TO_RANK

        def search_block(numbers: Array) -> Neighbours:
            block = take_rows(queries, numbers, distinct=True)
            excluded = None if exclude is None else exclude[numbers]
            if use_nearest:
                return nearest(self.rows, block, count, excluded, mask, groups)
            if self.leaves is None:
                compared, cosines = jnp.arange(n)[None], inner_products(block, self.rows)
            else:
                compared, cosines = search_leaves(self.leaves, jnp.asarray(block))
            allowed = RowFilter(mask, groups, excluded).allows(compared)
            best, places = top_k(jnp.where(allowed, cosines, -jnp.inf), count)
            found = places if self.leaves is None else jnp.take_along_axis(compared, places, axis=1)
            return Neighbours(jnp.where(best > -jnp.inf, found, 0), jnp.maximum(2 - 2 * best, 0))

        row_elements = n if self.leaves is None else SEARCHED_ROWS * d
        return map_blocks(search_block, len(queries), d if use_nearest else row_elements, stage)
