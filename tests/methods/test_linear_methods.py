import itertools

import jax
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multioutput import ClassifierChain

import mlgcn
from mlgcn import functional as F
from mlgcn.features.transformer import Views
from mlgcn.methods import clr
from mlgcn.methods.rakel import RAkEL, covering_subsets


def logistic():
    return LogisticRegression(tol=1e-10, solver="newton-cholesky")


@pytest.fixture
def problem(make_problem):
    x, y = make_problem(c=5)
    return (x - x.min(axis=0)) / np.ptp(x, axis=0).astype(float), y


def run(name, x, y, **settings):
    model = mlgcn.make_classifier(name, **settings).fit(x, y)
    return model.decision_function(x), model.predict(x)


def powerset(x, y):
    sets, classes = np.unique(y, axis=0, return_inverse=True)
    probabilities = logistic().fit(x, classes.ravel()).predict_proba(x)
    return probabilities @ sets, sets[probabilities.argmax(axis=1)]


def test_br_is_scikit_learns_logistic_regression(problem):
    x, y = problem
    expected = np.column_stack([logistic().fit(x, label).predict_proba(x)[:, 1] for label in y.T])
    np.testing.assert_allclose(run("br", x, y)[0], expected, atol=3e-4)


def test_text_gets_a_weaker_penalty_unless_one_is_given(make_tickets):
    tickets = make_tickets()
    texts, tags = tickets["text"].tolist(), tickets["tags"].str.get_dummies(";").to_numpy()
    default, weak, strong = (run("br", texts, tags, C=C)[0] for C in (None, 100, 1))
    np.testing.assert_allclose(default, weak, atol=1e-3)
    assert np.mean((default - tags) ** 2) < np.mean((strong - tags) ** 2) / 2


@pytest.mark.parametrize("name", ["br", "cc", "pcc", "ecc", "clr", "lp", "rakel"])
def test_every_method_on_the_linear_learner_follows_that_default(name, problem, monkeypatch):
    def stop(p, C):
        raise LookupError(C)

    monkeypatch.setattr("mlgcn.numerics.linear._penalty", stop)
    method = mlgcn.METHODS[name]()
    data = mlgcn.TrainingSet(*map(jax.numpy.asarray, problem), np.ones(60, bool))
    data = data.replace(sizes=method.find_sizes(data), views=Views(0, 0))
    with pytest.raises(LookupError, match="100"):
        jax.eval_shape(method.fit, jax.random.key(0), data)


def test_a_chain_with_its_own_order_keeps_the_input_columns(problem):
    x, y = problem
    chain = ClassifierChain(logistic(), order=[2, 0, 4, 3, 1]).fit(x, y)
    scores, labels = run("cc", x, y, order=[2, 0, 4, 3, 1])
    np.testing.assert_allclose(scores, chain.predict_proba(x), atol=3e-4)
    np.testing.assert_array_equal(labels, chain.predict(x))


@pytest.mark.parametrize(
    ("inference", "slack"), [({}, 1e-3), ({"max_exact": 0, "samples": 4000}, 0.02)]
)
@pytest.mark.parametrize("loss", ["hamming", "subset", "f1"])
def test_pcc_matches_brute_force(problem, loss, inference, slack):
    x, y = problem
    vectors = np.array(list(itertools.product([0, 1], repeat=5)))
    joint = np.ones((len(x), 32))
    for j in range(5):
        model = logistic().fit(np.hstack([x, y[:, :j]]), y[:, j])
        for v, vector in enumerate(vectors):
            joint[:, v] *= model.predict_proba(np.hstack([x, np.tile(vector[:j], (len(x), 1))]))[
                :, vector[j]
            ]
    sizes = vectors.sum(axis=1)[:, None] + vectors.sum(axis=1)
    utility = {
        "hamming": (vectors[:, None] == vectors).mean(axis=2),
        "subset": np.eye(32),
        "f1": np.where(sizes, 2 * vectors @ vectors.T / np.maximum(sizes, 1), 1),
    }
    assert utility["f1"][3, 6] == f1_score(vectors[3], vectors[6])

    scores, labels = run("pcc", x, y, loss=loss, **inference)
    np.testing.assert_allclose(scores, joint @ vectors, atol=slack)
    expected_utility = joint @ utility[loss]
    chosen = expected_utility[np.arange(len(x)), labels @ [16, 8, 4, 2, 1]]
    np.testing.assert_allclose(chosen, expected_utility.max(axis=1), atol=slack)


def test_clr_counts_votes_with_an_empty_pair_and_a_one_class_pair(monkeypatch, problem):
    monkeypatch.setattr(clr, "_LEAST_BATCH", 7)  # Fifteen pairs make two batches, one padded.
    x, y = (np.vstack([part, part[0]]) for part in problem)  # A shape that is not yet compiled.
    y[:, 1] = y[:, 0]
    y[:, 3] *= y[:, 2]
    wins = np.zeros((len(x), 6, 6))
    for j, k in itertools.permutations(range(5), 2):
        rows = y[:, j] != y[:, k]
        if len(set(y[rows, j])) == 2:
            wins[:, j, k] = logistic().fit(x[rows], y[rows, j]).predict_proba(x)[:, 1]
        elif rows.any():
            wins[:, j, k] = y[rows, j][0]
    for j in range(5):
        wins[:, 5, j], wins[:, j, 5] = logistic().fit(x, y[:, j]).predict_proba(x).T
    scores, labels = run("clr", x, y)
    np.testing.assert_allclose(scores, wins.sum(axis=2)[:, :5] / 5, atol=3e-4)
    votes = (wins > 0.5).sum(axis=2)
    np.testing.assert_array_equal(labels, votes[:, :5] >= votes[:, 5:])


def test_lp_is_one_softmax_over_label_sets(problem):
    np.testing.assert_allclose(run("lp", *problem), powerset(*problem), atol=5e-4)


def test_rakel_averages_powersets_and_votes_by_majority(problem):
    x, y = problem
    # Five labels have just ten subsets of three, so all of them are drawn.
    totals = np.zeros((2, *y.shape))
    for subset in itertools.combinations(range(5), 3):
        totals[:, :, subset] += powerset(x, y[:, subset])
    scores, labels = run("rakel", x, y)
    np.testing.assert_allclose(scores, totals[0] / 6, atol=5e-4)
    np.testing.assert_array_equal(labels, totals[1] > 3)


@pytest.mark.parametrize(("c", "k", "count"), [(14, 3, 28), (7, 3, 3), (3, 3, 1), (4, 1, 4)])
def test_rakel_subsets_are_distinct_and_cover_every_label(c, k, count):
    subsets = covering_subsets(c, k, count)
    assert len({frozenset(subset) for subset in subsets if len(set(subset)) == k}) == count
    assert set(subsets.ravel()) == set(range(c))


def test_rakel_subsets_follow_the_key(problem):
    fit = jax.jit(lambda key: F.fit(RAkEL(models=2), key, *problem)[0])
    first, second = (fit(jax.random.key(seed)).members for seed in (0, 1))
    assert not np.array_equal(first, second)


def test_only_a_slow_fit_is_announced(recwarn):
    def find_sizes(n, d, label_sets):
        y = np.eye(label_sets)[np.arange(n) % label_sets]
        mlgcn.METHODS["lp"]().find_sizes(mlgcn.TrainingSet(np.broadcast_to(0, (n, d)), y, None))

    for name in ("clr", "mlsvm"):
        mlgcn.METHODS[name]().check(1361, 1001, 53)
    find_sizes(6000, 2000, 20)
    assert not recwarn
    for name in ("clr", "mlsvm"):
        with pytest.warns(
            mlgcn.Notice, match=rf"{name} may take about \d+ CPU minutes; .*use fewer"
        ):
            mlgcn.METHODS[name]().check(5916, 1836, 159)
    with pytest.warns(mlgcn.Notice, match="lp may take about 3 CPU minutes; .*or rakel"):
        find_sizes(6000, 2000, 300)
