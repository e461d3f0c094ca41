import numpy as np

import mlgcn


def test_prior_gives_the_known_frequencies():
    model = mlgcn.make_classifier("prior").fit(np.eye(4), [[1, 0], [1, np.nan], [1, 1], [0, 0]])
    np.testing.assert_allclose(model.predict_proba(np.eye(4)[:1]), [[3 / 4, 1 / 3]], rtol=1e-6)
