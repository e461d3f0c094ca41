"""Forests of multi-output regression trees, which split on the labels' summed variance."""

import dataclasses
import math
from typing import Any

import numpy as np
from jax import Array

from mlgcn.methods.contract import Grid
from mlgcn.methods.seeds import seed_from
from mlgcn.settings import setting

from .host import on_host
from .scikit import ScikitLearner, ScikitState


@dataclasses.dataclass(frozen=True, kw_only=True)
class Forest(ScikitLearner):
    """One forest for all labels. A score is a label's frequency in a leaf, averaged over trees."""

    trees: int = setting(300, "The number of trees.", at_least=1)
    min_leaf: int = setting(1, "The fewest rows in a leaf.", at_least=1)
    feature_factor: float = setting(
        1.0, "Features tried at a split, as a multiple of the square root of d.", above=0
    )

    traits = on_host()

    def tuning_grid(self) -> Grid:
        return {"min_leaf": (1, 3, 8), "feature_factor": (1.0, 3.0)}

    def estimator_for(self, d: int) -> Any:
        tried = int(np.clip(self.feature_factor * math.sqrt(d), 1, d))
        return self.estimator().set_params(
            n_estimators=self.trees, min_samples_leaf=self.min_leaf, max_features=tried, n_jobs=-1
        )

    def working_bytes(self, n: int, d: int, c: int, sizes: None) -> int:
        nodes = self.trees * 2 * n // self.min_leaf  # Each takes 64 bytes, and a float64 per label.
        return super().working_bytes(n, d, c, sizes) + nodes * (64 + 8 * c)

    def fit_estimators(self, key: Array, x: np.ndarray, y: np.ndarray) -> ScikitState:
        state = super().fit_estimators(key, x, y)
        # Threads would add up the trees' votes in a different order each time.
        return state._replace(models=[model.set_params(n_jobs=1) for model in state.models])


@dataclasses.dataclass(frozen=True, kw_only=True)
class RandomForest(Forest):
    """A random forest of predictive clustering trees (RF-PCT): bootstrapped rows, best splits."""

    def estimator(self) -> Any:
        from sklearn.ensemble import RandomForestRegressor

        return RandomForestRegressor()


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExtraTrees(Forest):
    """Extremely randomised trees: no bootstrap, and a random threshold for each feature tried."""

    blur: float = setting(
        0.0, "Augment the rows with Gaussian noise of up to this deviation.", at_least=0
    )
    copies: int = setting(4, "The number of augmented rows for each training row.", at_least=1)

    def estimator(self) -> Any:
        from sklearn.ensemble import ExtraTreesRegressor

        return ExtraTreesRegressor()

    def working_bytes(self, n: int, d: int, c: int, sizes: None) -> int:
        return super().working_bytes(n * (1 + self.copies) if self.blur else n, d, c, sizes)

    def fit_estimators(self, key: Array, x: np.ndarray, y: np.ndarray) -> ScikitState:
        if self.blur:
            rng = np.random.RandomState(seed_from(key))
            strengths = rng.uniform(0, self.blur, (self.copies, len(x), 1))
            blurred = x + strengths * rng.standard_normal((self.copies, *x.shape))
            x, y = np.vstack([x, *blurred]), np.tile(y, (1 + self.copies, 1))
        return super().fit_estimators(key, x, y)
