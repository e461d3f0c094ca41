import pickle

import jax
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.metrics import average_precision_score
from sklearn.svm import LinearSVC

import mlgcn
from mlgcn.features.transformer import Views
from mlgcn.methods.gcn_plus import plan, views
from mlgcn.methods.gcn_plus.sources import svm as machines
from mlgcn.numerics.matrices import map_values, row_sums
from mlgcn.numerics.side_by_side import SideBySide
from mlgcn.numerics.sparse_rows import SparseRows

pytestmark = pytest.mark.filterwarnings("ignore::mlgcn.Notice")


def test_the_machines_are_liblinears_on_weighted_columns_and_ignore_their_folds_labels(monkeypatch):
    monkeypatch.setattr(machines, "_TOLERANCE", 1e-5)
    monkeypatch.setattr(machines, "_blend", lambda *_: (np.array([0.7, 0.3]), 4, np.zeros(2)))
    rng = np.random.RandomState(0)
    x = (rng.uniform(size=(80, 30)) * (rng.uniform(size=(80, 30)) < 0.3)).astype(np.float32)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    y, folds = (x[:, :2] + x[:, 5:7] > 0.3) * np.float32(1), np.arange(80) % 4
    rows = SideBySide(x[:, :3], SparseRows.from_scipy(scipy.sparse.csr_array(x[:, 3:])))

    def expected(label, seen):
        z = seen.sum() ** 0.5 * np.corrcoef(x[seen].T, y[seen].T)[:30, 30:]
        excess, margins = np.maximum(z**2 - 4, 0).mean(axis=1), 0
        own, shared = (abs(z[:, label]) + 0.1) ** 0.75, excess + 0.02 * excess.mean()
        for share, v, c in [(0.7, own, 0.5), (0.3, shared, 0.25)]:
            stretched = x * np.sqrt(v / np.mean(x[seen] ** 2 @ v))
            solver = LinearSVC(C=c, dual=False, tol=1e-8).fit(stretched[seen], y[seen, label])
            margins += share * solver.decision_function(stretched)
        return margins

    found, fold = machines.fit_machines(rows, y, folds), folds == 1
    of_all = x @ np.asarray(found.weights, float) + found.biases
    for label in range(2):
        np.testing.assert_allclose(of_all[:, label], expected(label, folds >= 0), atol=0.005)
        unseen = found.out_of_fold[fold, label]
        np.testing.assert_allclose(unseen, expected(label, ~fold)[fold], atol=0.005)
    flipped = machines.fit_machines(rows, np.where(fold[:, None], 1 - y, y), folds).out_of_fold
    np.testing.assert_array_equal(flipped[fold], found.out_of_fold[fold])
    assert not np.allclose(flipped[~fold], found.out_of_fold[~fold], atol=0.1)


def test_the_blend_finds_the_machine_and_the_slope_that_made_the_labels():
    rng = np.random.RandomState(0)
    margins = 0.4 * rng.standard_normal((2, 5000, 3)) - 0.5
    y = (rng.logistic(size=(5000, 3)) < 6 * margins[1] + 1) * 1.0
    shares, slope, offsets = machines._blend(margins, y)
    assert shares.tolist() == [0, 1]
    np.testing.assert_allclose([slope, *offsets], [6, 1, 1, 1], atol=0.3)


def test_each_view_has_its_share_whatever_its_width_and_scale():
    rng = np.random.RandomState(0)
    numbers, embeddings = 1000 * rng.normal(size=(20, 2)), rng.normal(size=(20, 8))
    ngrams = rng.uniform(size=(20, 50)) * (rng.uniform(size=(20, 50)) < 0.4)
    rows = np.hstack([numbers, embeddings, ngrams]).astype(np.float32)
    x = SparseRows.from_scipy(scipy.sparse.csr_array(rows))

    @jax.jit
    def coded(x):
        return views.encode(shares, views.measure(shares, x, np.ones(20, bool), 4, None), x)

    summary = plan.Summary(20, 60, 1, 20, is_sparse=True, views=Views(2, 8))
    shares = plan.choose_plan(mlgcn.METHODS["gcn_plus"](), summary).space.views
    code = coded(x)
    squares = np.square(code.dense)
    np.testing.assert_allclose(squares[:, :8].sum(axis=1), 0.4, rtol=1e-4)
    np.testing.assert_allclose(squares[:, 8:].sum(axis=1), 0.5, rtol=1e-4)
    np.testing.assert_allclose(row_sums(map_values(np.square, code.sparse)), 1, rtol=1e-4)


def test_numbers_count_beside_many_texts_and_the_model_survives_saving(make_tickets, tmp_path):
    frame, rng = make_tickets(300), np.random.RandomState(1)
    words = [f"w{number}" for number in range(300)]
    for column in "abc":
        frame[f"note_{column}"] = [" ".join(rng.choice(words, 8)) for _ in range(300)]
    data = mlgcn.load_dataset(frame, tags="tags", id="id", text="text,note_*")
    model = mlgcn.make_classifier("gcn_plus").fit(data.x[:240], frame["tags"][:240])
    scores = model.predict_proba(frame[240:])
    assert average_precision_score(data.y[240:], scores, average=None).min() > 0.95
    mlgcn.save(model, tmp_path / "m.npz")
    for loaded in (mlgcn.load(tmp_path / "m.npz"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(loaded.predict_proba(frame[240:]), scores, atol=1e-5)


@pytest.fixture(scope="module")
def texts(make_tickets):
    return make_tickets(150)[["text", "tags"]]


@pytest.fixture(scope="module")
def plain(texts):
    return mlgcn.make_classifier("gcn_plus").fit(list(texts["text"][:113]), texts["tags"][:113])


def test_a_model_of_text_holds_nothing_for_each_row_and_says_that_it_cannot_explain(
    plain, tmp_path
):
    mlgcn.save(plain, tmp_path / "m.npz")
    with np.load(tmp_path / "m.npz") as arrays:
        assert not [name for name in arrays if {113, 114, 160} & set(arrays[name].shape)]
    assert not [leaf for leaf in jax.tree.leaves(plain._model.state) if 160 in leaf.shape]
    for model in (plain, mlgcn.load(tmp_path / "m.npz")):
        with pytest.raises(mlgcn.InputError, match=r"holds no training rows.*--keep_rows"):
            model.explain(["my parcel"])


def test_keeping_the_rows_explains_and_changes_no_score(plain, texts, tmp_path):
    new = list(texts["text"][113:])
    kept = (
        clone(plain).set_params(keep_rows=True).fit(list(texts["text"][:113]), texts["tags"][:113])
    )
    mlgcn.save(kept, tmp_path / "m.npz")
    for model in (kept, mlgcn.load(tmp_path / "m.npz")):
        np.testing.assert_allclose(model.predict_proba(new), plain.predict_proba(new), atol=1e-6)
        explanation = model.explain([texts["text"][7], ""])
        assert (explanation.rows[0, 0], explanation.texts[0, 0]) == (7, texts["text"][7])
        assert not explanation.weights[1].any()
    with pytest.warns(mlgcn.Notice, match="13 of the 50 rows have the text of a training row"):
        mlgcn.evaluate_model(kept, texts[100:], tags="tags")


def test_text_may_have_unknown_and_constant_labels(plain, texts):
    y = texts["tags"].str.get_dummies(";").astype(float).assign(late=0.0)
    partial = y[:113].copy()
    partial.iloc[:30, 0], partial.iloc[100:] = np.nan, np.nan
    model = clone(plain).fit(list(texts["text"][:113]), partial)
    np.testing.assert_array_equal(model.predict(list(texts["text"][113:])), y[113:])


@pytest.mark.slow
def test_random_tags_of_text_get_honest_out_of_fold_scores():
    rng, words = np.random.RandomState(0), [f"w{number}" for number in range(300)]
    frame = pd.DataFrame(rng.uniform(size=(300, 10)) < 0.3).add_prefix("is_")
    frame["text"] = [" ".join(rng.choice(words, 8)) for _ in range(300)]
    best = mlgcn.fit_best(mlgcn.load_dataset(frame, labels="is_*", text="text"), "gcn_plus")
    assert best.trials["gcn_plus"].evaluation.metrics["macro_auc"] < 0.53
