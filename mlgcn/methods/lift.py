"""LIFT: learning with label-specific features (Zhang and Wu 2015).

Each label's positive rows P and negative rows N are clustered separately, each into
m = ceil(ratio * min(|P|, |N|)) centres. The label's SVM sees a row's distances to the 2m centres.

Among many labels, most are rare and need few centres. So the labels are sorted by m and grouped
into tiers, and each tier's arrays are only as wide as its own labels need.
"""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.methods.contract import FitInfo, Grid, Method, Prediction, TrainingSet, Traits
from mlgcn.numerics.blocks import map_in_blocks
from mlgcn.numerics.kmeans import k_means, squared_distances
from mlgcn.numerics.linear import Linear
from mlgcn.numerics.svm import fit_platt, fit_svm
from mlgcn.settings import setting

# Each tier is this many times narrower than the one before. A tier below the least width would save
# less time than it takes to compile.
_NARROWING, _LEAST_WIDTH = 3, 6


class Tier(NamedTuple):
    """The models of t labels that have at most w centres for each class, positive or negative.

    Attributes:
        labels: The labels' columns [t].
        centres: The centres of the rarer class, and then those of the other class [t, 2w, d].
        weights: The SVM's weight for the distance to each centre [t, 2w]; 0 for an unused one.
        bias: The SVMs' biases [t].
    """

    labels: Array
    centres: Array
    weights: Array
    bias: Array


class LIFTState(NamedTuple):
    """Every label's model.

    Attributes:
        mean: The training rows' mean [d], which is subtracted from rows and centres alike.
        tiers: The labels' centres and SVMs.
        platt: The slopes and biases [c] that turn the SVMs' margins into logits.
    """

    mean: Array
    tiers: list[Tier]
    platt: Linear


class Sizes(NamedTuple):
    """The largest m, `most`, and how many labels need more centres than each later tier holds."""

    most: int
    beyond_second: int
    beyond_third: int
    beyond_fourth: int

    def tiers(self, c: int) -> list[tuple[slice, int]]:
        """Returns each tier's places among the c sorted labels, and its width."""
        widths = [w for w in _widths(self.most) if w >= _LEAST_WIDTH] or [self.most]
        ends = [*(min(count, c) for count in self[1 : len(widths)]), c]
        tiers = zip([0, *ends], ends, widths, strict=False)
        return [(slice(start, end), width) for start, end, width in tiers if start < end]


@dataclasses.dataclass(frozen=True, kw_only=True)
class LIFT(Method):
    """A linear SVM per label, on distances to the clusters of its positive and negative rows."""

    ratio: float = setting(
        0.1, "Centres per class, per row of the rarer class.", above=0, below=1, static=True
    )
    C: float = setting(1.0, "Weight of the SVM's hinge loss.", above=0)
    cluster_steps: int = setting(20, "The limit on k-means iterations.", at_least=1, below=2**24)

    state_type = LIFTState
    revision = 2
    traits = Traits(
        partial_labels=True,
        padding=True,
        row_cost=10,
        memory_advice="it holds each row's distance to a label's centres, so lower ratio",
        solver_advice="lower C",
    )

    def find_sizes(self, data: TrainingSet) -> Sizes:
        y = np.asarray(data.y)
        counts = self._centres_for(len(y))[_rarer_count(y)]
        most = max(int(counts.max()), 1)
        return Sizes(most, *(int(np.sum(counts > width)) for width in _widths(most)[1:]))

    def precompute(self, data: TrainingSet) -> list[Array]:
        """Returns each tier's centres, which every value of C shares."""
        (n, d), x, counts = data.x.shape, data.x - data.mean(data.x), self._centre_counts(data.y)
        key = data.key
        assert key is not None

        def cluster(width: int, rarer_rows: int, label: Array) -> Array:
            y, count = data.y[:, label], counts[label]
            rarer_value = jnp.sum(y == 1) <= jnp.sum(y == 0)
            rarer, commoner = y == rarer_value, y == ~rarer_value
            draws = jax.random.uniform(jax.random.fold_in(key, label), (n,))
            # Shuffled, with the rarer class first, then the other, and then the unknown rows.
            order = jnp.lexsort((draws, ~commoner, ~rarer))
            starts = x[order.take(jnp.arange(width) + jnp.array([[0], [rarer.sum()]]), mode="clip")]
            few = order[:rarer_rows]
            run = functools.partial(k_means, count=count, max_steps=self.cluster_steps)
            return jnp.vstack([run(x[few], rarer[few], starts[0]), run(x, commoner, starts[1])])

        centres = []
        for labels, width in self._tiers(data):
            rarer_rows = min(math.ceil(width / self.ratio), n)
            each = functools.partial(cluster, width, rarer_rows)
            centres.append(map_in_blocks(each, labels, row_elements=n * width + rarer_rows * d))
        return centres

    def fit(self, key: Array, data: TrainingSet) -> tuple[LIFTState, FitInfo]:
        mean, counts = data.mean(data.x), self._centre_counts(data.y)
        x = data.x - mean

        def fit_label(job: tuple[Array, Array]) -> tuple[Tier, Array, FitInfo]:
            label, centres = job
            used = jnp.tile(jnp.arange(len(centres) // 2) < counts[label], 2)
            features = _distances(x, centres) * used
            svm, info = fit_svm(features, data.y[:, label], self.C)
            model = Tier(label, centres * used[:, None], svm.weights * used, svm.bias)
            return model, _margins(svm, features), info

        jobs = zip((labels for labels, _ in self._tiers(data)), data.precomputed, strict=True)
        tiers, margins, infos = zip(*(jax.lax.map(fit_label, job) for job in jobs), strict=True)
        platt = jax.vmap(fit_platt, 1)(_by_column(tiers, margins), data.y)
        info = jax.tree.map(lambda *parts: jnp.concatenate(parts), *infos)
        return LIFTState(mean, list(tiers), platt), info

    def predict(self, state: LIFTState, x: Array) -> Prediction:
        rows = x - state.mean

        def of_label(centres: Array, weights: Array, bias: Array) -> Array:
            return _margins(Linear(weights, bias), _distances(rows, centres))

        def of_tier(tier: Tier) -> Array:
            held = len(x) * tier.weights.shape[1]
            return map_in_blocks(of_label, tier.centres, tier.weights, tier.bias, row_elements=held)

        margins = _by_column(state.tiers, [of_tier(tier) for tier in state.tiers])
        scores = jax.nn.sigmoid(state.platt.weights * margins + state.platt.bias)
        return scores, scores > 0.5

    def tuning_grid(self) -> Grid:
        return {"C": (1.0, 0.01, 0.1, 10.0)}

    def working_bytes(self, n: int, d: int, c: int, sizes: Sizes | None) -> int:
        sizes = sizes or Sizes(1, 0, 0, 0)
        centres = sum(2 * width * (part.stop - part.start) for part, width in sizes.tiers(c))
        # In float32: the centres as found and as kept; and one label's distances and systems.
        own = 3 * centres * d + 2 * sizes.most * (4 * n + 12 * sizes.most)
        return super().working_bytes(n, d, c, sizes) + 4 * own

    def _centres_for(self, n: int) -> np.ndarray:
        """Tabulates m for a rarer class of 0 to n rows, so that host and device round alike."""
        return np.ceil(self.ratio * np.arange(n + 1) * (1 - 1e-12)).astype(int)

    def _centre_counts(self, y: Array) -> Array:
        """Returns each label's m [c]."""
        return jnp.asarray(self._centres_for(len(y)))[_rarer_count(y)]

    def _tiers(self, data: TrainingSet) -> list[tuple[Array, int]]:
        """Returns each tier's label columns and its width."""
        order = jnp.argsort(-_rarer_count(data.y))
        return [(order[part], width) for part, width in data.sizes.tiers(len(order))]


def _widths(most: int) -> list[int]:
    return [math.ceil(most / _NARROWING**tier) for tier in range(len(Sizes._fields))]


def _rarer_count(y: Array | np.ndarray) -> Array | np.ndarray:
    """Returns min(|P|, |N|) for each label [c], on the host or on the device."""
    return (y == 1).sum(axis=0).clip(max=(y == 0).sum(axis=0))


def _distances(x: Array, centres: Array) -> Array:
    return jnp.sqrt(squared_distances(x, centres))


def _margins(svm: Linear, features: Array) -> Array:
    return jnp.dot(features, svm.weights, precision="highest") + svm.bias


def _by_column(tiers: Sequence[Tier], values: Sequence[Array]) -> Array:
    """Joins each tier's `values` [t, n] into [n, c], in the order of the label columns."""
    return jnp.vstack(values)[jnp.argsort(jnp.concatenate([tier.labels for tier in tiers]))].T
