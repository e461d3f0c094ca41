"""ML-DT (Clare and King 2001)."""

import dataclasses

import numpy as np
from jax import Array

from mlgcn.methods.base import Method, Prediction, State
from mlgcn.numerics.forests import forest_arrays, forest_mean, seed_from
from mlgcn.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class MLDT(Method):
    """One tree whose splits most reduce -sum_j [p_j log p_j + (1 - p_j) log(1 - p_j)].

    A label's score is its frequency in the leaf.
    """

    min_leaf: int = setting(30, "The fewest rows in a leaf.", at_least=1)
    max_depth: int | None = setting(None, "The greatest depth.", int, at_least=1)

    traceable = False

    def fit(self, key: Array, x: Array, y: Array) -> State:
        from sklearn.tree import DecisionTreeClassifier

        # With several outputs, scikit-learn's entropy is the mean of the labels' own entropies.
        learner = DecisionTreeClassifier(
            criterion="entropy",
            min_samples_leaf=self.min_leaf,
            max_depth=self.max_depth,
            random_state=seed_from(key),
        )
        features, labels = np.asarray(x), np.asarray(y)
        visits = learner.fit(features, labels.astype(int)).decision_path(features).T
        frequencies = (visits @ labels) / (visits @ np.ones((len(labels), 1)))
        return forest_arrays([learner.tree_], [frequencies])

    def predict(self, state: State, x: Array) -> Prediction:
        scores = forest_mean(state, x)
        return scores, scores > 0.5
