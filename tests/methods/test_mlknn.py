import numpy as np

import mlgcn


def test_mlknn_worked_by_hand():
    # Each row's one neighbour has its own label, so q1 = (1/4, 3/4) and q0 = (4/5, 1/5).
    x, y = [[0], [1], [10], [11], [13]], [[1], [1], [0], [0], [0]]
    scores = mlgcn.make_classifier("mlknn", k=1).fit(x, y).predict_proba([[0.2], [12]])
    on, off = 3 / 7 * np.array([3 / 4, 1 / 4]), 4 / 7 * np.array([1 / 5, 4 / 5])
    np.testing.assert_allclose(scores[:, 0], on / (on + off), rtol=1e-5)
