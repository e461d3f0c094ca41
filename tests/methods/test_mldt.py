import numpy as np
from scipy.special import entr

import mlgcn


def test_mldt_splits_on_multilabel_entropy(make_problem):
    x, y = make_problem(seed=2)

    def entropy(rows):
        p = y[rows].mean(axis=0)
        return rows.sum() * np.sum(entr(p) + entr(1 - p))

    splits = [column <= value for column in x.T for value in np.sort(column)[:-1]]
    left = min(splits, key=lambda rows: entropy(rows) + entropy(~rows))
    scores = mlgcn.make_classifier("mldt", max_depth=1, min_leaf=1).fit(x, y).predict_proba(x)
    np.testing.assert_allclose(
        scores, np.where(left[:, None], y[left].mean(axis=0), y[~left].mean(axis=0)), atol=1e-6
    )
