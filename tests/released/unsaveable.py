"""A user's method whose state cannot be saved. Pickles in `models_2` name this class."""

import dataclasses

import numpy as np
from sklearn.linear_model import Ridge

import mlgcn


@dataclasses.dataclass(frozen=True, kw_only=True)
class Unsaveable(mlgcn.Method):
    """Ridge regression, whose state is scikit-learn's own object."""

    alpha: float = mlgcn.setting(1.0, "The penalty.", above=0)

    traits = mlgcn.Traits(
        probabilistic=False, traced_fit=False, traced_predict=False, saveable=False
    )

    def fit(self, key, data):
        return Ridge(alpha=self.alpha).fit(data.x, data.y), mlgcn.FitInfo()

    def predict(self, state, x):
        scores = state.predict(x).astype(np.float32)
        return scores, scores > 0.5
