"""Products with a given graph, against dense matrices and PyTorch Geometric."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mlgcn
from mlgcn import functional as F
from tests.graphs import awkward

X = np.random.RandomState(0).standard_normal((12, 3)).astype(np.float32)


def renormalised(s, xp=np):
    with_loops = s + xp.diag(xp.diag(s) == 0)
    scale = with_loops.sum(axis=1) ** -0.5
    return scale[:, None] * with_loops * scale


def by_dense(edges, weights, x):
    s = jnp.zeros((12, 12)).at[edges.targets, edges.sources].set(weights)
    return renormalised(s, jnp) @ x


def by_edges(edges, weights, x):
    return F.propagate(edges._replace(weights=weights), x)


@pytest.mark.parametrize("directed", [False, True])
def test_products_equal_dense_ones(directed):
    edges, s = awkward(directed)
    np.testing.assert_allclose(jax.jit(F.propagate)(edges, X), renormalised(s) @ X, atol=1e-5)
    np.testing.assert_allclose(F.neighbour_sum(edges, X), s @ X, atol=1e-5)
    means = s @ X / np.maximum(s.sum(axis=1, keepdims=True), 1e-9)
    np.testing.assert_allclose(F.neighbour_mean(edges, X), means, atol=1e-5)
    both_ways = F.propagate(F.renormalise(edges, symmetric=True), X)
    np.testing.assert_allclose(both_ways, renormalised((s + s.T) / 2) @ X, atol=1e-5)


def loss_of(product):
    return lambda weights, x: jnp.sum(jnp.sin(product(weights, x)))


TRANSFORMS = {
    "grad": lambda f: jax.grad(loss_of(f), (0, 1)),
    "jvp": lambda f: lambda w, x: jax.jvp(f, (w, x), (w**2, x**2)),
    "mixed second derivative": lambda f: jax.grad(lambda w, x: jax.grad(loss_of(f), 1)(w, x)[1, 1]),
    "vmap of values": lambda f: lambda w, x: jax.vmap(f, (None, 2))(w, jnp.dstack([x, x**2])),
    "grad of vmap": lambda f: jax.grad(
        lambda w, x: jax.vmap(loss_of(f))(jnp.stack([w, w**2]), jnp.stack([x, -x])).sum()
    ),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_every_transformation_agrees_with_that_of_the_dense_product(name):
    edges, _ = awkward(directed=True)
    ours, expected = (
        jax.jit(TRANSFORMS[name](lambda w, x, f=f: f(edges, w, x)))(edges.weights, X)
        for f in (by_edges, by_dense)
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-5), ours, expected)


def test_different_graphs_can_be_mapped_over_and_a_graph_may_have_no_edge():
    edges, _ = awkward()
    graphs = [edges, edges.renumbered(np.arange(12)[::-1], 12)]
    stacked = jax.tree.map(lambda *parts: np.stack(parts), *graphs)
    found = jax.vmap(F.propagate, (0, None))(stacked, X)
    np.testing.assert_allclose(found, [F.propagate(each, X) for each in graphs], atol=1e-6)
    np.testing.assert_array_equal(F.propagate(mlgcn.load_edges([], 12), X), X)


@pytest.mark.slow
@pytest.mark.parametrize("directed", [False, True])
def test_the_network_equals_pytorch_geometrics_on_the_same_weights(directed):
    layers = pytest.importorskip("torch_geometric.nn", reason="it needs mlgcn[benchmark]")
    import torch

    _, s = awkward(directed)
    edge_index, weights = torch.tensor(np.array(s.T.nonzero())), torch.tensor(s.T[s.T > 0]).float()
    edges = mlgcn.load_edges(edge_index, 12, weights=weights, directed=directed)
    net = F.GCN(hidden=4, labels=2, activation=jax.nn.relu)
    params = net.init(jax.random.key(0), edges, X)

    def layer(name, x):
        kernel = torch.tensor(np.array(params["params"][name]["kernel"]))
        convolution = layers.GCNConv(*kernel.shape, bias=False)
        convolution.lin.weight.data = kernel.T
        return convolution(x, edge_index, weights)

    expected = layer("output", layer("hidden", torch.tensor(X)).relu()).sigmoid()
    np.testing.assert_allclose(net.apply(params, edges, X), expected.detach(), atol=1e-5)
