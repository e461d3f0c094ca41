import jax
import numpy as np
from sklearn.ensemble import RandomForestRegressor

from mlgcn.numerics.forests import forest_arrays, forest_mean


def test_a_forest_as_arrays_predicts_as_scikit_learn_does(make_problem):
    x, y = make_problem()
    forest = RandomForestRegressor(7, random_state=0).fit(x, y)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    arrays = forest_arrays(trees, [tree.value[..., 0] for tree in trees])
    on_thresholds = np.tile(trees[0].threshold[:, None], (1, 5)).astype(np.float32)
    new = np.vstack([make_problem(seed=1)[0], on_thresholds])
    np.testing.assert_allclose(jax.jit(forest_mean)(arrays, new), forest.predict(new), atol=1e-6)
