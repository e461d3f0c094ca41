import jax
import jax.numpy as jnp
import numpy as np

import mlgcn
from mlgcn import functional as F


def test_bpmll_reaches_a_stationary_point_of_the_papers_objective(make_problem):
    x, y = make_problem(d=11)
    method = mlgcn.METHODS["bpmll"](epochs=3000, learning_rate=0.003, weight_decay=0.01)
    state, _ = jax.jit(lambda: F.fit(method, jax.random.key(0), x, y))()
    assert state.params["hidden"]["bias"].shape == (3,)
    pairs = y[:, :, None] * (1 - y[:, None])
    pairs /= np.maximum(pairs.sum(axis=(1, 2), keepdims=True), 1)

    def outputs(p):
        hidden = jnp.tanh((x - x.mean(axis=0)) @ p["hidden"]["kernel"] + p["hidden"]["bias"])
        return jnp.tanh(hidden @ p["output"]["kernel"] + p["output"]["bias"])

    def objective(p):
        f = outputs(p)
        penalty = 0.01 / 2 * sum(jnp.sum(leaf**2) for leaf in jax.tree.leaves(p))
        return jnp.sum(pairs * jnp.exp(f[:, None] - f[:, :, None])) / pairs.sum() + penalty

    assert (
        max(abs(leaf).max() for leaf in jax.tree.leaves(jax.jit(jax.grad(objective))(state.params)))
        < 2e-3
    )
    scores, _ = jax.jit(method.predict)(state, x)
    np.testing.assert_allclose(scores, jax.jit(outputs)(state.params), atol=1e-5)
