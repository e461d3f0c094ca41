import pickle

import jax
import numpy as np
import pytest
import scipy.sparse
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


def test_the_machines_are_liblinears_and_ignore_their_folds_labels():
    rng = np.random.RandomState(0)
    x = (rng.uniform(size=(80, 30)) * (rng.uniform(size=(80, 30)) < 0.3)).astype(np.float32)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    y, folds, mask = (x[:, :2] + x[:, 5:7] > 0.3) * 1.0, np.arange(80) % 4, np.ones(80, bool)

    @jax.jit
    def fitted(y):
        rows = SideBySide.split(SparseRows.from_scipy(scipy.sparse.csr_array(x)), 3)
        found = machines.fit_machines(rows, y, folds, mask, None)
        planes = machines.hyperplanes(found, rows, mask)
        return rows @ jax.numpy.vstack(planes[:2]) + planes.offsets, found.out_of_fold

    def svm(rows, label, penalty):
        solver = LinearSVC(C=1 / (2 * penalty), intercept_scaling=100, dual=False, tol=1e-8)
        return solver.fit(rows, label)

    def expected(label, seen):
        roots = np.sqrt(abs(svm(x[seen], label[seen], 0.5).coef_[0]))
        stretched = x * np.sqrt(roots / np.mean(x**2 @ roots))
        return svm(stretched[seen], label[seen], 1.0).decision_function(stretched)

    (of_all, left_out), fold = fitted(y), folds == 1
    for label, ours, unseen in zip(y.T, of_all.T, left_out.T / 4, strict=True):
        np.testing.assert_allclose(ours, expected(label, mask), atol=0.15)
        np.testing.assert_allclose(unseen[fold], expected(label, ~fold)[fold], atol=0.15)
    _, flipped = fitted(np.where(fold[:, None], 1 - y, y))
    np.testing.assert_array_equal(flipped[fold], left_out[fold])
    assert not np.allclose(flipped[~fold], left_out[~fold], atol=0.1)


def test_each_view_has_its_share_whatever_its_width_and_scale():
    rng = np.random.RandomState(0)
    numbers, embeddings = 1000 * rng.normal(size=(20, 2)), rng.normal(size=(20, 8))
    ngrams = rng.uniform(size=(20, 50)) * (rng.uniform(size=(20, 50)) < 0.4)
    rows = np.hstack([numbers, embeddings, ngrams]).astype(np.float32)
    x = SparseRows.from_scipy(scipy.sparse.csr_array(rows))

    @jax.jit
    def coded(x):
        return views.encode(shares, views.measure(shares, x, np.ones(20, bool), 4, True), x)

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
    model = mlgcn.make_classifier("gcn_plus", keep_rows=True).fit(data.x[:240], frame["tags"][:240])
    scores = model.predict_proba(frame[240:])
    assert average_precision_score(data.y[240:], scores, average=None).min() > 0.95
    # A few rows take another path to the kernels.
    np.testing.assert_allclose(model.predict_proba(frame[240:243]), scores[:3], atol=2e-3)

    explanation = model.explain(frame[:1])
    assert explanation.rows[0, 0] == 0
    assert explanation.texts[0, 0].startswith(frame["text"][0])
    with pytest.warns(mlgcn.Notice, match="40 of the 100 rows have the text of a training row"):
        mlgcn.evaluate_model(model, frame[200:], tags="tags")
    mlgcn.save(model, tmp_path / "m.npz")
    for loaded in (mlgcn.load(tmp_path / "m.npz"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(loaded.predict_proba(frame[240:]), scores, atol=1e-5)


def test_long_texts_do_without_kernels_and_an_empty_one_has_no_neighbours(
    make_tickets, monkeypatch, tmp_path
):
    monkeypatch.setattr(plan, "_MOST_TERMS_IN_SUPPORT", 1000)
    frame = make_tickets(150)[["id", "text", "tags"]]
    data = mlgcn.load_dataset(frame, tags="tags", id="id", text="text")
    mlgcn.save(
        mlgcn.make_classifier("gcn_plus").fit(data.x[:120], data.y[:120]), tmp_path / "m.npz"
    )
    assert not [name for name in np.load(tmp_path / "m.npz") if "kernels" in name]
    model = mlgcn.load(tmp_path / "m.npz")
    by_tag = average_precision_score(data.y[120:], model.predict_proba(frame[120:]), average=None)
    assert np.delete(by_tag, data.label_names.index("late")).min() > 0.95
    assert not model.explain(frame[:1].assign(text="")).weights.any()
