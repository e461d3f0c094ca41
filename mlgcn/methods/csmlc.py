"""CLEMS: cost-sensitive label embedding with multidimensional scaling (Huang and Lin 2017)."""

import dataclasses
import importlib
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.methods.contract import FitInfo, Grid, Method, Prediction, TrainingSet, Traits
from mlgcn.methods.costs import COSTS, Counts
from mlgcn.methods.seeds import seed_from
from mlgcn.numerics.blocks import map_in_blocks
from mlgcn.numerics.forests import Forest, forest_arrays, forest_mean
from mlgcn.runtime.compilation import call
from mlgcn.runtime.padding import pad_rows
from mlgcn.settings import setting

_SMACOF_ITERATIONS = 300
# In fewer dimensions, points cannot pass each other, and SMACOF often ends in a poor local minimum.
_LEAST_DIMENSIONS = 3


class CLEMSState(NamedTuple):
    """The regression onto the embedding, and the label sets in it.

    Attributes:
        forest: Maps a row to a point [e], with e = max(c, 3).
        label_sets: The distinct label sets of the training rows [s, c].
        counts: How often each set occurs in training [s]; 0 marks padding.
        points: Where each set is embedded in its role as a prediction [s, e].
    """

    forest: Forest
    label_sets: Array
    counts: Array
    points: Array


class Sizes(NamedTuple):
    """The number of distinct label sets, s."""

    label_sets: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class CLEMS(Method):
    """Embeds label sets so that distance reflects cost, and regresses rows onto the embedding.

    The nearest label set is predicted. The paper defines no scores, so the scores here are the mean
    of the label sets, each weighted by its count in training divided by its squared distance.
    """

    cost: str = setting("hamming", "The cost to minimise.", choices=COSTS)
    trees: int = setting(100, "Trees in the regression forest.", at_least=1)
    max_depth: int = setting(10, "The greatest depth of a tree.", at_least=1)

    state_type = CLEMSState
    traits = Traits(
        probabilistic=False,
        score_range=(0.0, 1.0),
        traced_fit=False,
        memory_advice="it compares every pair of distinct label sets, so use fewer labels",
    )

    def tuning_grid(self) -> Grid:
        return {"max_depth": (10, 5, 20)}

    def find_sizes(self, data: TrainingSet) -> Sizes:
        return Sizes(len(np.unique(data.y, axis=0)))

    def working_bytes(self, n: int, d: int, c: int, sizes: Sizes | None) -> int:
        # Eight float32 tables over pairs of sets, and the nodes' values in scikit-learn and here.
        pairs = sizes.label_sets**2 if sizes else 0
        nodes = self.trees * 2 * min(n, 2 ** min(self.max_depth, 32))
        return super().working_bytes(n, d, c, sizes) + 32 * pairs + 20 * nodes * c

    def check(self, n: int, d: int, c: int) -> None:
        importlib.import_module("sklearn.ensemble")  # Keeps the import out of the fit's time.

    def fit(self, key: Array, data: TrainingSet) -> tuple[CLEMSState, FitInfo]:
        from sklearn.ensemble import RandomForestRegressor

        label_sets, classes, counts = np.unique(
            np.asarray(data.y), axis=0, return_inverse=True, return_counts=True
        )
        # Padding with sets of no weight lets all repeats share their compiled programs.
        label_sets = pad_rows(label_sets, data.sizes.label_sets)
        counts = pad_rows(counts, data.sizes.label_sets).astype(np.float32)
        embedding_key, forest_key = jax.random.split(key)
        as_truth, as_prediction = call(embed, embedding_key, label_sets, counts, cost=self.cost)

        forest = RandomForestRegressor(
            self.trees,
            max_depth=self.max_depth,
            max_features=1 / 3,
            n_jobs=-1,
            random_state=seed_from(forest_key),
        )
        targets = np.asarray(as_truth)[classes.ravel()]
        forest.fit(np.asarray(data.x), targets)
        trees = [estimator.tree_ for estimator in forest.estimators_]
        arrays = forest_arrays(trees, [tree.value[..., 0] for tree in trees])
        state = CLEMSState(arrays, *jax.device_put((label_sets, counts, as_prediction)))
        return state, FitInfo(steps=_SMACOF_ITERATIONS)

    def holds_rows(self, state: CLEMSState) -> bool:
        return False

    def predict(self, state: CLEMSState, x: Array) -> Prediction:
        label_sets, counts = state.label_sets, state.counts

        def decode(point: Array) -> Prediction:
            distances = jnp.sum((state.points - point) ** 2, axis=1)
            weights = counts / (distances + 1e-9)
            nearest = jnp.where(counts > 0, distances, jnp.inf).argmin()
            return weights @ label_sets / weights.sum(), label_sets[nearest] == 1

        return map_in_blocks(decode, forest_mean(state.forest, x), row_elements=label_sets.size)


def embed(key: Array, label_sets: Array, counts: Array, cost: str) -> tuple[Array, Array]:
    """Gives each label set u [s, c] a point t as the truth and a point r as a prediction.

        min  sum_ab count_a (|t_a - r_b| - sqrt(cost(u_a, u_b)))^2

    Each step of SMACOF minimises a quadratic upper bound on this stress. The weights have rank one,
    so that bound's minimum has a closed form: each t is the mean of the r plus their mean pull on
    it, and the same holds for each r.
    """
    on, off = label_sets, 1 - label_sets
    wanted = jnp.sqrt(
        COSTS[cost](Counts(tp=on @ on.T, fp=off @ on.T, fn=on @ off.T, tn=off @ off.T))
    )
    truth_share, prediction_share = counts / counts.sum(), (counts > 0) / jnp.sum(counts > 0)

    def step(_: Array, points: tuple[Array, Array]) -> tuple[Array, Array]:
        t, r = points
        squared = jnp.sum(t**2, axis=1)[:, None] + jnp.sum(r**2, axis=1) - 2 * t @ r.T
        ratio = wanted * jax.lax.rsqrt(jnp.maximum(squared, 1e-8))
        towards_r, towards_t = ratio * prediction_share, ratio.T * truth_share
        t_pull = towards_r.sum(axis=1, keepdims=True) * t - towards_r @ r
        r_pull = towards_t.sum(axis=1, keepdims=True) * r - towards_t @ t
        return t_pull, truth_share @ t_pull + r_pull

    # A key per set makes the initial points independent of the padding.
    dimensions = max(label_sets.shape[1], _LEAST_DIMENSIONS)
    start = jax.vmap(lambda a: jax.random.normal(jax.random.fold_in(key, a), (2, dimensions)))(
        jnp.arange(len(counts))
    )
    with jax.default_matmul_precision("highest"):
        return jax.lax.fori_loop(0, _SMACOF_ITERATIONS, step, (start[:, 0], start[:, 1]))
