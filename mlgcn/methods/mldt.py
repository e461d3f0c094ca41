"""ML-DT (Clare and King 2001)."""

import dataclasses
import importlib

import numpy as np
from jax import Array

from mlgcn.methods.contract import FitInfo, Grid, Method, Prediction, TrainingSet, Traits
from mlgcn.methods.seeds import seed_from
from mlgcn.numerics.forests import Forest, forest_arrays, forest_mean
from mlgcn.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class MLDT(Method):
    """One tree whose splits most reduce -sum_j [p_j log p_j + (1 - p_j) log(1 - p_j)].

    A label's score is its frequency in the leaf.
    """

    min_leaf: int = setting(30, "The fewest rows in a leaf.", at_least=1)
    max_depth: int | None = setting(None, "The greatest depth.", int, at_least=1)

    state_type = Forest
    traits = Traits(traced_fit=False)

    def tuning_grid(self) -> Grid:
        return {"min_leaf": (30, 5, 15, 60, 120)}

    def check(self, n: int, d: int, c: int) -> None:
        importlib.import_module("sklearn.tree")  # Keeps the import out of the fit's time.

    def fit(self, key: Array, data: TrainingSet) -> tuple[Forest, FitInfo]:
        from sklearn.tree import DecisionTreeClassifier

        # With several outputs, scikit-learn's entropy is the mean of the labels' own entropies.
        learner = DecisionTreeClassifier(
            criterion="entropy",
            min_samples_leaf=self.min_leaf,
            max_depth=self.max_depth,
            random_state=seed_from(key),
        )
        features, labels = np.asarray(data.x), np.asarray(data.y)
        visits = learner.fit(features, labels.astype(int)).decision_path(features).T
        frequencies = (visits @ labels) / (visits @ np.ones((len(labels), 1)))
        return forest_arrays([learner.tree_], [frequencies]), FitInfo()

    def holds_rows(self, state: Forest) -> bool:
        return False

    def predict(self, state: Forest, x: Array) -> Prediction:
        scores = forest_mean(state, x)
        return scores, scores > 0.5
