"""Where rows are compared.

Every row is coded, and its code is scaled to length 1, which puts it on a sphere. The graph and
most sources work there. Dense rows are also compared by their plain Euclidean distance, under
which noise is the same in every direction.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import msgspec
from jax import Array

from mlgcn.graph.index import Index
from mlgcn.methods.gcn_plus import codes, views
from mlgcn.methods.gcn_plus.denoising import Denoiser, denoise, fit_histograms, tabulate
from mlgcn.methods.gcn_plus.pilot import Pilot
from mlgcn.methods.gcn_plus.views import ViewShares, ViewStatistics
from mlgcn.numerics.matrices import AnyMatrix, Matrix
from mlgcn.numerics.side_by_side import SideBySide
from mlgcn.numerics.sparse_rows import SparseRows
from mlgcn.portable.number_code import ColumnStatistics, with_constant

Statistics = ColumnStatistics | ViewStatistics


@jax.tree_util.register_static
class Space(msgspec.Struct, frozen=True):
    """The part of the plan that says how rows are coded and searched.

    Attributes:
        harmonics: How many cosines code each number's rank, or 0 to code numbers only as counts.
        euclidean: Whether the numbers are also compared by Euclidean distance.
        views: The views and their shares, if the rows are more than numbers.
        denoising: Whether a query's noise is estimated and removed before it is coded.
        tree: Whether neighbours are searched approximately, in the leaves of a tree.
        k: How many labelled neighbours each query gets, or 0 if no source needs the training rows.
        k_of_all_rows: If some rows are unlabelled, how many neighbours it also gets among all.
        by_fold: Whether a training row's search leaves out its fold, and not only its group. With
            few rows, the votes would otherwise look better than the fold models by having more.
    """

    harmonics: int
    euclidean: bool
    views: ViewShares | None
    denoising: bool
    tree: bool
    k: int
    k_of_all_rows: int | None
    by_fold: bool = False

    def measure(self, x: Matrix, mask: Array, pilot: Pilot) -> Statistics:
        """Measures the training rows [n, d] that `mask` [n] does not mark as padding."""
        trial = pilot if self.harmonics else None
        if self.views is None:
            return codes.measure(x, mask, self.harmonics, self.euclidean, trial)
        assert isinstance(x, SparseRows)
        return views.measure(self.views, x, mask, self.harmonics, trial)


class Coder(NamedTuple):
    """Places rows in a `space`, given the training rows' `statistics` and any `denoiser`."""

    space: Space
    statistics: Statistics
    denoiser: Denoiser | None = None

    def encode(self, x: Matrix) -> AnyMatrix:
        """Returns the code of rows [m, d], without denoising."""
        if isinstance(self.statistics, ColumnStatistics):
            return codes.encode(self.statistics, x)
        assert self.space.views is not None
        assert isinstance(x, SparseRows)
        return views.encode(self.space.views, self.statistics, x)

    def encode_denoised(self, x: Array, originals: Array | None) -> tuple[Array, Array]:
        """Returns the expected code of dense rows [m, d] before their noise, and its level [m]."""
        assert self.denoiser is not None
        assert isinstance(self.statistics, ColumnStatistics)
        by_feature = functools.partial(codes.feature_codes, self.statistics)
        expected, noise = denoise(self.denoiser, by_feature, x, originals)
        return with_constant(jnp, self.statistics, expected), noise

    def standardised(self, x: Matrix) -> Array | None:
        """Returns the numbers of rows [m, d] for Euclidean distances, if the space has those."""
        if not self.space.euclidean:
            return None
        if isinstance(self.statistics, ColumnStatistics):
            return codes.standardised(self.statistics, jnp.asarray(x))
        assert self.statistics.numbers is not None
        assert isinstance(x, SparseRows)
        numbers = SideBySide.split(x, len(self.statistics.numbers.rarity)).dense
        return codes.standardised(self.statistics.numbers, numbers)


class PlacedRows(NamedTuple):
    """The n training rows, ready for queries to be compared with. It is made anew on loading.

    Attributes:
        coder: What places a query in the space.
        search_index: The rows on the sphere, indexed for the neighbour search.
        euclidean: The numbers of sparse rows for Euclidean distances, which take long to pick out.
    """

    coder: Coder
    search_index: Index
    euclidean: Array | None = None

    @property
    def sphere(self) -> AnyMatrix:
        """The rows on the sphere."""
        return self.search_index.rows


def place_rows(space: Space, statistics: Statistics, x: Matrix, mask: Array) -> PlacedRows:
    """Codes and indexes the training rows [n, d] that `mask` [n] does not mark as padding."""
    # The barriers make a fit and a loaded model compile this alike, and so round it alike.
    x, mask, statistics = jax.lax.optimization_barrier((x, mask, statistics))
    coder = Coder(space, statistics)
    sphere = codes.unit_rows(coder.encode(x))
    if space.denoising:
        assert isinstance(statistics, ColumnStatistics)
        by_feature = functools.partial(codes.feature_codes, statistics)
        coder = coder._replace(denoiser=tabulate(fit_histograms(jnp.asarray(x), mask), by_feature))
    index = Index.build(sphere, "tree" if space.tree else "cosine")
    euclidean = coder.standardised(x) if isinstance(x, SparseRows) else None
    return jax.lax.optimization_barrier(PlacedRows(coder, index, euclidean))
