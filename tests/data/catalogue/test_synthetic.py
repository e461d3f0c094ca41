import numpy as np
import pytest
from sklearn.linear_model import Ridge

import mlgcn


def test_the_seed_settles_the_rows_and_more_rows_only_extend_them():
    small, large, other = (
        mlgcn.load_dataset(f"synthetic:features=5:labels=3:{more}")
        for more in ("rows=70", "rows=1.5e3:seed=0", "rows=70:seed=1")
    )
    assert large.name == "synthetic:rows=1500:features=5:labels=3"
    assert (large.x.shape, large.y.shape) == ((1500, 5), (1500, 3))
    np.testing.assert_array_equal(small.x, large.x[:70])
    np.testing.assert_array_equal(small.y, large.y[:70])
    assert np.mean(small.x == other.x) < 0.01


def test_a_few_directions_hold_the_features_and_the_labels_can_be_learned():
    data = mlgcn.load_dataset("synthetic:rows=2000")
    variances = np.linalg.svd(data.x - data.x.mean(axis=0), compute_uv=False) ** 2
    assert variances[:12].sum() > 0.9 * variances.sum()
    predicted = Ridge().fit(data.x[:1500], data.y[:1500]).predict(data.x[1500:]) > 0.5
    assert np.mean(predicted != data.y[1500:]) < 0.6 * data.y.mean()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("rows=2.5", "rows must be a whole number"),
        ("row=5", "did you mean 'rows'"),
        ("500", "as in synthetic:rows="),
        ("rows=1000000000000", r"needs [\d,.]+ GB .* use fewer rows"),
    ],
)
def test_a_bad_recipe_is_refused(settings, message):
    with pytest.raises(mlgcn.InputError, match=message):
        mlgcn.load_dataset(f"synthetic:{settings}")
