"""Each public function beside dense float64 NumPy, under jit, vmap, grad and jvp."""

import doctest
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit

import mlgcn
from mlgcn import functional as F
from mlgcn.metrics import METRICS

N, K = 12, 3
RNG = np.random.RandomState(0)
INDICES = np.argsort(RNG.uniform(size=(N, N)) + np.eye(N))[:, :K]
WEIGHTS, X = RNG.uniform(0.1, 2, (N, K)), RNG.standard_normal((N, 4))
W0, W1 = RNG.standard_normal((4, 6)), RNG.standard_normal((6, 3))
LOGITS, Y = RNG.standard_normal((N, 3)), RNG.choice([0, 1, np.nan], (N, 3), p=[0.45, 0.45, 0.1])


def simplex(values):
    low, high = values.max(axis=1, keepdims=True) - 1, values.max(axis=1, keepdims=True)
    for _ in range(60):
        middle = (low + high) / 2
        too_much = np.maximum(values - middle, 0).sum(axis=1, keepdims=True) > 1
        low, high = np.where(too_much, middle, low), np.where(too_much, high, middle)
    return np.maximum(values - low, 0)


def eq_1(x, beta=None, queries=None):
    d = cdist(x if queries is None else queries, x, "sqeuclidean")
    if queries is None:
        np.fill_diagonal(d, np.inf)
    if beta is not None:
        return simplex(-d / (2 * beta))
    gaps = np.maximum(np.sort(d)[:, K : K + 1] - d, 0)
    return gaps / gaps.sum(axis=1, keepdims=True)


def scatter(weights):
    return np.einsum("nk,nkm->nm", weights, np.eye(N)[INDICES])


def eq_4(s, symmetric=False):
    looped = ((s + s.T) / 2 if symmetric else s) + np.eye(N)
    scale = looped.sum(axis=1) ** -0.5
    return scale[:, None] * looped * scale


def eq_5(a, x, w0, w1):
    return expit(a @ expit(a @ x @ w0) @ w1)


def new_rows(weights, x):
    s, own = scatter(weights), 1 + weights.sum(axis=1, keepdims=True)
    return s / np.sqrt(own * (2 + np.arange(N))) @ x + x**2 / own


def pairs_loss(logits):
    rows = zip(np.tanh(logits), Y, strict=True)
    pairs = [np.exp(f[y == 0] - f[y == 1][:, None]) for f, y in rows]
    return np.mean([row.mean() for row in pairs if row.size])


def adam_by_hand(start, rate, decay):
    w, first, second = start, 0, 0
    for t in range(1, 9):
        g = 2 * (w - 1) * [1, 1, 1, 0] + decay * w * [1, 1, 1, 0]
        first, second = 0.9 * first + 0.1 * g, 0.999 * second + 0.001 * g**2
        w = w - rate * first / (1 - 0.9**t) / (np.sqrt(second / (1 - 0.999**t)) + 1e-8)
    return w[:3]


def adam(start, rate, decay):
    # The last parameter is unused and zero, so its gradient is exactly zero in every step.
    def loss(w, key):
        return jnp.sum((w[:3] - 1) ** 2)

    start = start * jnp.array([1, 1, 1, 0])
    options = {"epochs": 8, "learning_rate": rate, "weight_decay": decay}
    return F.train(jax.random.key(0), loss, start, **options)[0][:3]


def dense(graph):
    return F.neighbour_sum(graph, jnp.eye(N))


def graph(weights):
    return F.Graph(INDICES, weights)


def gcn(graph, x, w0, w1):
    params = {"hidden": {"kernel": w0}, "output": {"kernel": w1}}
    return F.GCN(hidden=6, labels=3).apply({"params": params}, graph, x)


def prepared_gcn(weights, x, w0, w1):
    adjacency = F.renormalise(graph(weights))
    return gcn(adjacency, F.precompute(adjacency, x), w0, w1)


class Case(NamedTuple):
    ours: object
    reference: object
    inputs: tuple


CASES = {
    "project_simplex": Case(F.project_simplex, simplex, (X,)),
    "affinity": Case(lambda x: dense(F.affinity(x, k=K)), eq_1, (X,)),
    "affinity by beta": Case(lambda x, b: dense(F.affinity(x, beta=b)), eq_1, (X, 3.0)),
    "affinity of new rows": Case(
        lambda x, q: dense(F.affinity(x, K, queries=q)),
        lambda x, q: eq_1(x, queries=q),
        (X, X[:5] / 2),
    ),
    "neighbour_sum": Case(
        lambda w, x: F.neighbour_sum(graph(w), x), lambda w, x: scatter(w) @ x, (WEIGHTS, X)
    ),
    "propagate": Case(
        lambda w, x: F.propagate(graph(w), x), lambda w, x: eq_4(scatter(w)) @ x, (WEIGHTS, X)
    ),
    "renormalise": Case(
        lambda w, x: F.propagate(F.renormalise(graph(w)), x),
        lambda w, x: eq_4(scatter(w)) @ x,
        (WEIGHTS, X),
    ),
    "renormalise, symmetric": Case(
        lambda w, x: F.propagate(F.renormalise(graph(w), symmetric=True), x),
        lambda w, x: eq_4(scatter(w), symmetric=True) @ x,
        (WEIGHTS, X),
    ),
    "propagate_to_new": Case(
        lambda w, x: F.propagate_to_new(graph(w), 2.0 + jnp.arange(N), x, x**2),
        new_rows,
        (WEIGHTS, X),
    ),
    "GraphConvolution": Case(
        lambda w, x, w0: F.GraphConvolution(6).apply({"params": {"kernel": w0}}, graph(w), x),
        lambda w, x, w0: eq_4(scatter(w)) @ x @ w0,
        (WEIGHTS, X, W0),
    ),
    "GCN through the learned graph": Case(
        lambda x, w0, w1: gcn(F.affinity(x, k=K), x, w0, w1),
        lambda x, w0, w1: eq_5(eq_4(eq_1(x)), x, w0, w1),
        (X, W0, W1),
    ),
    "precompute": Case(
        prepared_gcn, lambda w, *rest: eq_5(eq_4(scatter(w)), *rest), (WEIGHTS, X, W0, W1)
    ),
    "squared_error": Case(
        lambda z: F.squared_error(z, Y), lambda z: np.nanmean((expit(z) - Y) ** 2), (LOGITS,)
    ),
    "cross_entropy": Case(
        lambda z: F.cross_entropy(z, Y), lambda z: np.nanmean(np.logaddexp(0, z) - Y * z), (LOGITS,)
    ),
    "bpmll": Case(lambda z: F.bpmll(z, Y), pairs_loss, (LOGITS,)),
    "train": Case(adam, adam_by_hand, (X[0], 0.2, 0.5)),
    "metrics": Case(
        lambda p: jnp.stack([*F.metrics(Y, p, p > 0.5, [*METRICS]).values()]),
        lambda p: np.array([*mlgcn.evaluate(Y, p, p > 0.5, probabilities=True).values()]),
        (expit(LOGITS),),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_values_and_derivatives_match_dense_float64(case):
    ours, reference, inputs = CASES[case]
    rng, step = np.random.RandomState(1), 1e-6
    inputs = tuple(np.array(value, float) for value in inputs)
    expected, others = reference(*inputs), tuple(0.9 * value for value in inputs)
    cotangent = rng.standard_normal(np.shape(expected))
    tangents = tuple(rng.standard_normal(value.shape) for value in inputs)

    def slope(position):
        def moved(by):
            value = inputs[position] + by * tangents[position]
            return reference(*inputs[:position], value, *inputs[position + 1 :])

        return (moved(step) - moved(-step)) / (2 * step)

    @jax.jit
    def transformed(inputs, others, tangents):
        gradients = jax.grad(lambda inputs: jnp.vdot(ours(*inputs), cotangent))(inputs)
        both = jax.vmap(ours)(*map(jnp.stack, zip(inputs, others, strict=True)))
        return *jax.jvp(ours, inputs, tangents), both, jax.tree.map(jnp.vdot, gradients, tangents)

    value, tangent, both, along_each = transformed(inputs, others, tangents)
    slopes = list(map(slope, range(len(inputs))))
    assert min(np.abs(each).max() for each in slopes) > 1e-3
    np.testing.assert_allclose(value, expected, atol=3e-5)
    np.testing.assert_allclose(both, [expected, reference(*others)], atol=3e-5)
    np.testing.assert_allclose(tangent, sum(slopes), atol=1e-4, rtol=1e-3)
    expected_along = [np.vdot(each, cotangent) for each in slopes]
    np.testing.assert_allclose(along_each, expected_along, atol=1e-4, rtol=1e-3)


def test_second_derivatives_pass_through_the_fast_gradients():
    def curvature(apply):
        gradient = jax.grad(lambda inputs: jnp.sum(apply(*inputs) ** 2))
        norm = jax.grad(lambda inputs: sum(jnp.sum(g**2) for g in gradient(inputs)))
        return jax.jit(norm)((WEIGHTS, X, W0, W1))

    def plain(weights, x, w0, w1):
        a = F.propagate(graph(weights), jnp.eye(N))
        return jax.nn.sigmoid(a @ jax.nn.sigmoid(a @ x @ w0) @ w1)

    for ours, expected in zip(curvature(prepared_gcn), curvature(plain), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4)


@pytest.mark.parametrize("options", [{"k": 3}, {"beta": 0.5}])
def test_copies_of_a_row_and_padding_leave_the_gradient_finite(options):
    x, mask = jnp.array(X).at[:6].set(1), jnp.arange(N) < 10
    gradient = jax.grad(lambda x: F.propagate(F.affinity(x, mask=mask, **options), x)[:10].sum())
    assert np.isfinite(found := jax.jit(gradient)(x)).all()
    assert not found[10:].any()


def test_the_projection_survives_a_large_offset_and_infinity():
    values = jnp.array([-1e4, -1e4 - 0.5, -jnp.inf])
    assert F.project_simplex(values).tolist() == [0.75, 0.25, 0]
    assert np.isfinite(jax.jacobian(F.project_simplex)(values)).all()


def test_too_few_rows_for_k_are_refused():
    with pytest.raises(mlgcn.InputError, match="k=11 does not suit 12 rows; valid: 1 to 10"):
        F.affinity(X, k=11)


def test_tied_scores_rank_as_on_the_host():
    scores = np.round(LOGITS)
    found = jax.jit(F.metrics)(Y, scores, scores > 0)
    assert jax.tree.map(float, found) == pytest.approx(mlgcn.evaluate(Y, scores, scores > 0))


def test_a_whole_fit_can_be_mapped_over_and_differentiated_in_its_settings(make_problem):
    x, y = make_problem()

    def last_loss(rate, dropout):
        method = mlgcn.METHODS["gcn"](learning_rate=rate, dropout=dropout, epochs=10, hidden=4)
        return F.fit(method, jax.random.key(0), x, y)[1].losses[-1]

    rates = jnp.array([0.049, 0.05, 0.051])
    losses, slopes = jax.jit(jax.vmap(jax.value_and_grad(last_loss)))(rates, jnp.zeros(3))
    np.testing.assert_allclose(losses[1], jax.jit(lambda: last_loss(0.05, 0.0))(), rtol=1e-5)
    np.testing.assert_allclose(slopes[1], (losses[2] - losses[0]) / 0.002, rtol=0.02)


@pytest.mark.parametrize("name", sorted(set(F.__all__) - {"Graph", "Adjacency"}))
def test_every_function_has_an_example_that_runs_as_a_test(name):
    assert doctest.DocTestParser().get_examples(getattr(F, name).__doc__)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda links: F.affinity(X, k=3, queries=X[:4, :1]),
        lambda links: F.affinity(X, beta=-1.0),
        lambda links: F.propagate_to_new(links, np.ones(N), X, X[:1]),
        lambda links: F.propagate_to_new(links, np.ones(N), X[:4], X[:4]),
        lambda links: F.propagate(links, X[:4]),
        lambda links: F.neighbour_sum(links, X[:5]),
        lambda links: links.to_scipy(),
    ],
)
def test_arrays_that_do_not_belong_together_are_refused(mistake):
    links = F.Graph(INDICES[:4], WEIGHTS[:4])
    np.testing.assert_allclose(links.to_scipy(N).toarray(), scatter(WEIGHTS)[:4])
    with pytest.raises((AssertionError, mlgcn.InputError)):
        mistake(links)


@pytest.mark.parametrize("index", [-1, N])
@pytest.mark.parametrize(
    "use",
    [
        lambda graph: F.neighbour_sum(graph, X),
        lambda graph: F.propagate(graph, X),
        lambda graph: F.renormalise(graph),
        lambda graph: F.precompute(graph, X),
        lambda graph: F.propagate_to_new(graph, np.ones(N), X, X),
        lambda graph: F.GCN(hidden=2, labels=2).init(jax.random.key(0), graph, X),
    ],
)
def test_an_index_outside_the_graph_is_refused_even_if_the_weights_are_traced(use, index):
    indices = np.array(INDICES)
    indices[2, 1] = index
    with pytest.raises(mlgcn.InputError, match="the graph's indices run from"):
        jax.eval_shape(lambda weights: use(F.Graph(indices, weights)), WEIGHTS)


@pytest.mark.slow
def test_gcn_plus_can_be_mapped_over_levels_of_noise(make_problem):
    x, y = make_problem()
    method, noise = mlgcn.METHODS["gcn_plus"](steps=5), make_problem(seed=1)[0] - 0.5

    def scores(level):
        state, _ = F.fit(method, jax.random.key(0), x + level * noise, y)
        return method.predict(state, x)[0]

    clean, noisy = jax.jit(jax.vmap(scores))(jnp.array([0, 0.5]))
    np.testing.assert_allclose(clean, jax.jit(scores)(0.0), atol=0.002)
    assert abs(clean - noisy).max() > 0.02
