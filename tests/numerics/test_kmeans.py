import jax
import numpy as np
from sklearn.cluster import KMeans

from mlgcn.numerics.kmeans import k_means

run = jax.jit(k_means)


def test_it_is_scikit_learns_lloyd_on_the_members_with_the_centres_in_use():
    x, members = np.random.RandomState(0).standard_normal((80, 3)), np.arange(80) % 4 > 0
    expected = KMeans(4, init=x[1:5], n_init=1, tol=0).fit(x[members])
    assert expected.n_iter_ > 2
    centres = run(x, members, x[1:7], 4, 100)
    np.testing.assert_allclose(centres, [*expected.cluster_centers_, *x[5:7]], atol=1e-5)


def test_a_centre_with_no_rows_stays_where_it_is():
    x, start = np.array([[0.0], [1], [5]]), np.array([[1.0], [1], [90]])
    assert run(x, np.ones(3, bool), start, 3, 1).ravel().tolist() == [2, 1, 90]
