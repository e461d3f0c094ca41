import jax
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import ClassifierChain

from mlgcn import functional as F
from mlgcn.methods.ecc import ChainEnsemble


def test_it_averages_scikit_learns_chains_on_random_orders_and_rows(make_problem):
    (x, y), method, key = make_problem(c=5), ChainEnsemble(chains=3, C=2.0), jax.random.key(0)
    scores, labels = jax.jit(lambda: method.predict(F.fit(method, key, x, y)[0], x))()

    draw = jax.jit(jax.vmap(lambda key: method.draw(key, np.ones(60, bool), 5)))
    orders, seen = jax.device_get(draw(jax.random.split(key, 3)))
    assert len(np.unique(orders, axis=0)) == len(np.unique(seen, axis=0)) == 3
    assert seen.sum(axis=1).tolist() == [40] * 3

    logistic = LogisticRegression(C=2, tol=1e-10, solver="newton-cholesky")
    chains = [
        ClassifierChain(logistic, order=order).fit(x[rows].astype(float), y[rows])
        for order, rows in zip(orders, seen, strict=True)
    ]
    expected = np.mean([chain.predict_proba(x) for chain in chains], axis=0)
    np.testing.assert_allclose(scores, expected, atol=3e-4)
    np.testing.assert_array_equal(labels, expected > 0.5)
