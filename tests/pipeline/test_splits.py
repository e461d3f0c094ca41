import numpy as np

from mlgcn.pipeline.splits import stratified_parts


def test_a_label_with_five_positives_has_one_in_each_of_five_folds():
    for seed in range(5):
        rng = np.random.RandomState(seed)
        y = rng.uniform(size=(100, 4)) < 0.3
        y[:, 0] = rng.permutation(100) < 5
        parts = stratified_parts(y, [20] * 5)
        assert np.bincount(parts).tolist() == [20] * 5
        assert np.bincount(parts, y[:, 0]).tolist() == [1] * 5


def test_unequal_parts_get_their_share_of_every_label():
    y = np.random.RandomState(0).uniform(size=(500, 5)) < [0.02, 0.05, 0.1, 0.2, 0.4]
    parts = stratified_parts(y, [400, 100])
    assert np.sum(parts == 1) == 100
    np.testing.assert_allclose(y[parts == 1].sum(axis=0), y.sum(axis=0) / 5, atol=1)
