"""The layers of `sage` and `gat`, and `ml_gcn`, against dense formulas and PyTorch Geometric."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit

import mlgcn
from mlgcn import functional as F
from mlgcn.methods.gat import AttentionLayer
from mlgcn.methods.ml_gcn import label_adjacency
from mlgcn.methods.sage import SAGELayer
from tests.graphs import awkward

X = np.random.RandomState(0).standard_normal((12, 3)).astype(np.float32)
KEY = jax.random.key(0)


def dense_sage(p, s, x):
    means = s @ x / jnp.maximum(s.sum(axis=1, keepdims=True), 1e-9)
    return x @ p["own"] + means @ p["neighbours"] + p["bias"]


def dense_gat(p, s, x):
    heads = []
    for z, u, v in zip(jnp.hsplit(x @ p["kernel"], 2), p["sender"], p["receiver"], strict=True):
        scores = jax.nn.leaky_relu((z @ v)[:, None] + z @ u, 0.2)
        heads.append(jax.nn.softmax(scores, where=(s + np.eye(12)) > 0) @ z)
    return jnp.hstack(heads) + p["bias"]


def learned():
    graph = F.affinity(X, k=3)
    return graph, graph.to_scipy().toarray()


@pytest.mark.parametrize("make_graph", [lambda: awkward(directed=True), learned])
@pytest.mark.parametrize(
    ("layer", "formula"),
    [(SAGELayer(4), dense_sage), (SAGELayer(2), dense_sage), (AttentionLayer(4, 2), dense_gat)],
)
def test_a_layer_and_its_gradient_equal_the_dense_formula(layer, formula, make_graph):
    graph, s = make_graph()
    params = jax.tree.map(lambda p: p + 0.1, layer.init(KEY, graph, X, X)["params"])

    def with_gradient(function):
        def loss(p, x):
            return jnp.sin(output := function(p, x)).sum(), output

        return jax.jit(jax.grad(loss, (0, 1), has_aux=True))(params, X)

    ours = with_gradient(lambda p, x: layer.apply({"params": p}, graph, x, x))
    expected = with_gradient(lambda p, x: formula(p, s, x))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-5), ours, expected)


def test_attention_stays_finite_where_the_scores_are_huge():
    (graph, _), layer = awkward(), AttentionLayer(4, 2)
    assert np.isfinite(layer.apply(layer.init(KEY, graph, X, X), graph, 1e4 * X, 1e4 * X)).all()


@pytest.mark.slow
def test_both_layers_equal_pytorch_geometrics():
    layers = pytest.importorskip("torch_geometric.nn", reason="it needs mlgcn[benchmark]")
    import torch

    def tensors(layer):
        params = layer.init(KEY, edges, X, X)
        found = {name: torch.tensor(np.array(p)) for name, p in params["params"].items()}
        return layer.apply(params, edges, X, X), found

    edges = mlgcn.load_edges(awkward(True)[0].edge_index, 12, directed=True)
    inputs = torch.tensor(X), torch.tensor(edges.edge_index)
    (ours, p), sage = tensors(SAGELayer(4)), layers.SAGEConv(3, 4, bias=False)
    sage.lin_l.weight.data, sage.lin_r.weight.data = p["neighbours"].T, p["own"].T
    np.testing.assert_allclose(ours, sage(*inputs).detach(), atol=1e-5)
    (ours, p), gat = tensors(AttentionLayer(4, 2)), layers.GATConv(3, 2, heads=2, bias=False)
    gat.lin.weight.data = p["kernel"].T
    gat.att_src.data, gat.att_dst.data = p["sender"][None], p["receiver"][None]
    np.testing.assert_allclose(ours, gat(*inputs).detach(), atol=1e-5)


def test_a_new_row_joins_the_learned_graph_as_a_node_that_only_listens(make_problem):
    x, y = make_problem()
    method = mlgcn.METHODS["sage"](epochs=12, hidden=8)
    state, _ = jax.jit(F.fit)(method, KEY, x[:50], y[:50])
    s = np.zeros((60, 60))
    s[:50, :50] = F.affinity(x[:50]).to_scipy().toarray()
    s[50:, :50] = F.affinity(x[:50], queries=x[50:]).to_scipy(50).toarray()
    first, second = (state.params[name]["params"] for name in ("hidden", "output"))
    hidden = np.maximum(dense_sage(first, s, x - x[:50].mean(axis=0)), 0)
    found = np.vstack([method.predict_fitted(state)[0], method.predict(state, x[50:])[0]])
    np.testing.assert_allclose(found, expit(dense_sage(second, s, hidden)), atol=1e-5)


def test_the_labels_graph_by_hand():
    # P(1 | 0) = 2/3 and P(0 | 1) = 1 join labels 0 and 1. P(2 | 0) = 1/3 is too low.
    y = jnp.array([[1, 1, 0], [1, 1, 0], [1, 0, 1], [0, 0, 1], [0, 0, 1], [1, jnp.nan, jnp.nan]])
    expected = [[0.8, 0.2, 0], [0.2, 0.8, 0], [0, 0, 1]]
    np.testing.assert_allclose(label_adjacency(y, tau=0.6, p=0.2), expected, atol=1e-6)


def test_ml_gcn_scores_rows_by_classifiers_that_its_gcn_makes(make_problem):
    x, y = make_problem()
    method = mlgcn.METHODS["ml_gcn"](hidden=16, epochs=150, patience=0, learning_rate=0.02)
    state, _ = jax.jit(F.fit)(method, KEY, x, y)
    p, a = jax.tree.map(
        lambda part: np.array(part, float), (state.params["params"], state.adjacency)
    )
    inner = a @ p["w0"]["kernel"]
    classifiers = a @ np.maximum(inner, 0.2 * inner) @ p["w1"]["kernel"]
    features = np.maximum((x - x.mean(axis=0)) @ p["f"]["kernel"] + p["f"]["bias"], 0)
    scores, labels = method.predict(state, x)
    np.testing.assert_allclose(scores, expit(features @ classifiers.T), atol=1e-4)
    assert np.mean(labels == y) > 0.85
