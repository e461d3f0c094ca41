import numpy as np
import pytest

from mlgcn.selection.splits import assign_folds, stratified_parts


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


@pytest.mark.parametrize("seed", range(20))
def test_groups_stay_whole_and_no_fold_is_empty(seed):
    rng = np.random.RandomState(seed)
    groups = np.repeat(rng.permutation(5 + seed), rng.geometric(0.1, 5 + seed))
    y = np.where(rng.rand(len(groups), 1) < 0.1, np.nan, rng.rand(len(groups), 3) < seed / 40)
    folds = assign_folds(y, 4, seed, groups)
    used = folds >= 0
    np.testing.assert_array_equal(used, ~np.isnan(y[:, 0]))
    assert len(set(zip(groups[used], folds[used], strict=True))) == len(set(groups[used]))
    assert set(folds[used]) == {0, 1, 2, 3}


def test_folds_of_groups_have_their_share_of_rows_and_labels():
    rng = np.random.RandomState(0)
    groups = np.repeat(np.arange(200), rng.randint(1, 10, 200))
    y = (rng.rand(200, 3) < [0.05, 0.2, 0.4])[groups].astype(float)
    folds = assign_folds(y, 5, 0, groups)
    np.testing.assert_allclose(np.bincount(folds), len(y) / 5, atol=9)
    np.testing.assert_allclose(np.bincount(folds, y[:, 0]), y[:, 0].sum() / 5, atol=9)
