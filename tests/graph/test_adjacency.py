import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mlgcn
from mlgcn.graph.adjacency import propagate, renormalise
from mlgcn.graph.sparse import Graph


def test_the_symmetric_case_worked_by_hand():
    graph = Graph(jnp.array([[1], [0], [1]]), jnp.ones((3, 1)))
    matrix = jax.jit(lambda: propagate(renormalise(graph, symmetric=True), jnp.eye(3)))()
    assert (matrix[0, 1], matrix[1, 2]) == pytest.approx((0.4472, 0.2582), abs=1e-4)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("k", [3, 21])
def test_products_and_gradients_match_the_dense_matrix(symmetric, k):
    rng = np.random.RandomState(0)
    # In many dimensions some rows are everyone's neighbour and some are no one's.
    graph = mlgcn.learn_graph(rng.standard_normal((50, 40)), k=k)
    s = graph.to_scipy().toarray().astype(float)
    looped = ((s + s.T) / 2 if symmetric else s) + np.eye(50)
    scale = looped.sum(axis=1) ** -0.5
    matrix = scale[:, None] * looped * scale
    values, cotangent = jnp.array(rng.standard_normal((2, 50, 3)))

    @jax.jit
    def both():
        product, pull_back = jax.vjp(lambda v: propagate(renormalise(graph, symmetric), v), values)
        return product, *pull_back(cotangent)

    np.testing.assert_allclose(both(), [matrix @ values, matrix.T @ cotangent], atol=1e-5)
