"""Data with its own graph, through the estimators and the commands."""

import pickle
import stat
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score
from sklearn.semi_supervised import LabelSpreading

import mlgcn
from mlgcn.cli.main import main
from mlgcn.methods.gcn_plus.sources import edges as edge_source
from mlgcn.testing import check_method
from tests.graphs import N, communities

pytestmark = pytest.mark.filterwarnings("ignore::mlgcn.Notice")
X, Y, PAIRS = communities()
HIDDEN = np.where(np.arange(N)[:, None] < 45, Y, np.nan)
QUICK = {"gcn_plus": {"steps": 20}, "label_propagation": {}}


def quick(name):
    return QUICK.get(name, {"epochs": 12, "hidden": 8})


@pytest.fixture(scope="module")
def plus():
    return mlgcn.make_classifier("gcn_plus").fit(X, HIDDEN, edges=PAIRS)


@pytest.fixture(scope="module")
def spreading():
    return mlgcn.make_classifier("label_propagation").fit(X, HIDDEN, edges=PAIRS)


@pytest.mark.parametrize(
    "name",
    ["gcn", "sage", "label_propagation"]
    + [pytest.param(name, marks=pytest.mark.slow) for name in ("gat", "gcn_plus")],
)
def test_methods_keep_the_contract_on_a_graph(name):
    check_method(mlgcn.METHODS[name](**quick(name), use_edges=True))


def test_gcn_plus_learns_from_the_edges_what_the_features_do_not_say(plus):
    assert average_precision_score(Y[45:], plus.predict_proba(X)[45:]) > 0.95
    assert "neighbours by edges" in plus.plan_


def test_gcn_scores_nodes_by_eq_5_on_the_given_graph():
    model = mlgcn.GCNClassifier(epochs=12, hidden=8, bias=True, robust=False).fit(
        X, HIDDEN, edges=PAIRS
    )
    s = mlgcn.load_edges(PAIRS, N).to_scipy().toarray() + np.eye(N)
    a = s / np.sqrt(np.outer(s.sum(axis=1), s.sum(axis=1)))
    x, p = (X - X.min(axis=0)) / np.ptp(X, axis=0), model._model.state.params
    hidden = expit(a @ (x - x[:45].mean(axis=0)) @ p["hidden"]["kernel"] + p["hidden"]["bias"])
    expected = expit(a @ hidden @ p["output"]["kernel"] + p["output"]["bias"])
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-5)


def test_label_propagation_equals_scikit_learns_on_the_given_graph(spreading):
    s = mlgcn.load_edges(PAIRS, N).to_scipy().toarray().astype(float)
    peer = LabelSpreading(lambda *_: s, alpha=0.5, max_iter=200, tol=1e-12)
    expected = peer.fit(X, np.nan_to_num(HIDDEN[:, 0], nan=-1)).label_distributions_[:, 1]
    np.testing.assert_allclose(spreading.predict_proba(None)[:, 0], expected, atol=1e-4)


def test_the_edges_regression_equals_dense_kernel_ridge_without_the_nodes_fold(plus):
    rows = plus._model.state.rows
    s = mlgcn.load_edges(PAIRS, N).to_scipy().toarray().astype(float)
    b = (s + np.eye(N)) * (1 + s.sum(axis=1)) ** -0.25
    b /= np.linalg.norm(b, axis=1, keepdims=True)
    folds, found = np.array(rows.folds[:N]), out_of_fold_by_edges(rows)[:N, 0]
    for fold in range(4):
        known = (folds != fold) & (np.arange(N) < 45)
        system = b[known] @ b[known].T + 5 * np.eye(known.sum())
        duals = np.linalg.solve(system, Y[known] - rows.frequencies[fold])
        np.testing.assert_allclose(
            found[folds == fold], b[folds == fold] @ b[known].T @ duals, atol=2e-3
        )


@jax.jit
def out_of_fold_by_edges(rows):
    edges = jax.tree.map(jax.numpy.asarray, mlgcn.load_edges(PAIRS, N).padded(len(rows.y)))
    return edge_source.regress(rows, edge_source.designs_of(edges, rows.placed.sphere, 1.0))[1]


def test_no_label_comes_back_to_its_node_over_any_number_of_edges(plus):
    rows = plus._model.state.rows
    is_held = np.array(rows.folds == 2)
    flipped = rows._replace(y=np.where(is_held[:, None], 1 - rows.y, rows.y))
    before, after = out_of_fold_by_edges(rows), out_of_fold_by_edges(flipped)
    np.testing.assert_array_equal(before[is_held], after[is_held])
    assert abs(before - after)[~is_held].max(axis=(0, 2)).min() > 0.01


def test_random_labels_earn_the_edges_no_trust():
    y = np.random.RandomState(0).randint(2, size=Y.shape) + 0 * HIDDEN
    state = mlgcn.make_classifier("gcn_plus").fit(X, y, edges=PAIRS)._model.state
    assert state.edges.trust.tolist() == [0, 0, 0]


def test_cross_validation_keeps_a_folds_nodes_in_the_graph_and_hides_their_labels():
    y = np.random.RandomState(0).randint(2, size=Y.shape)
    model = mlgcn.make_classifier("label_propagation")
    assert average_precision_score(Y, mlgcn.cross_val_predict(model, X, Y, edges=PAIRS)) > 0.95
    assert average_precision_score(y, mlgcn.cross_val_predict(model, X, y, edges=PAIRS)) < 0.7


def test_new_nodes_are_tagged_by_their_edges_and_a_saved_model_does_the_same(plus, tmp_path):
    x = np.vstack([X, np.full((2, 5), 0.5)])
    links = [(N, j) for j in (0, 3, 6, 9, 12)] + [(N + 1, j) for j in (1, 4, 7, 10, 13)]
    scores = plus.predict_proba(x, edges=links)
    assert scores[N:, :3].argmax(axis=1).tolist() == [0, 1]
    mlgcn.save(plus, tmp_path / "model.npz")
    assert stat.S_IMODE((tmp_path / "model.npz").stat().st_mode) == 0o600
    for copy in (mlgcn.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(plus))):
        np.testing.assert_allclose(copy.predict_proba(x, edges=links), scores, atol=1e-5)


def test_giving_the_fitted_edges_again_changes_nothing(spreading):
    np.testing.assert_array_equal(
        spreading.predict_proba(X, edges=PAIRS), spreading.predict_proba(X)
    )
    with pytest.warns(mlgcn.Notice, match="added to the model's graph.*fit again"):
        spreading.predict_proba(X, edges=PAIRS[::2])


def test_rows_that_cannot_be_placed_in_the_graph_are_refused(spreading):
    for x in (X[45:], X[::-1]):
        with pytest.raises(mlgcn.InputError, match="give all its 60 nodes in their order"):
            spreading.predict(x)
    with pytest.raises(mlgcn.InputError, match="over 60 nodes, and there are 45 rows"):
        mlgcn.GCNClassifier().fit(X[:45], Y[:45], edges=mlgcn.load_edges(PAIRS, N))
    with pytest.raises(mlgcn.InputError, match="needs a graph"):
        mlgcn.GCNClassifier(use_edges=True).fit(X, Y)


def test_another_graph_is_tagged_by_its_own_edges():
    model = mlgcn.make_classifier("sage", **quick("sage")).fit(X, HIDDEN, edges=PAIRS)
    order = np.random.RandomState(0).permutation(N)
    with pytest.warns(mlgcn.Notice, match="taken as another graph"):
        shuffled = model.predict_proba(X[order], edges=np.argsort(order)[PAIRS])
    np.testing.assert_allclose(shuffled, model.predict_proba(X)[order], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "settings"), [("br", {}), ("label_propagation", {"use_edges": False})]
)
def test_a_method_that_does_not_use_the_edges_says_so(name, settings):
    with pytest.warns(mlgcn.Notice, match=f"{name} ignores the edges"):
        model = mlgcn.make_classifier(name, **settings).fit(X, HIDDEN, edges=PAIRS)
    expected = mlgcn.make_classifier(name, **settings).fit(X, HIDDEN).predict_proba(X[45:])
    np.testing.assert_array_equal(model.predict_proba(X[45:]), expected)


def test_nodes_without_features_are_known_by_their_positions():
    model = mlgcn.make_classifier("br", C=10).fit(None, HIDDEN, edges=PAIRS)
    assert average_precision_score(Y[45:], model.predict_proba(None)[45:]) > 0.95
    links = [(N, j) for j in (2, 5, 8, 11)]
    assert model.predict(np.zeros((N + 1, 0)), edges=links)[N].tolist() == [0, 0, 1, 1]


def test_the_edges_of_a_data_frame_name_its_ids_and_not_its_rows(spreading):
    ids = np.random.RandomState(0).permutation(N)
    frame = pd.DataFrame(X).add_prefix("f").assign(id=ids)
    edges = pd.DataFrame(ids[PAIRS], columns=["source", "target"])
    model = mlgcn.make_classifier("label_propagation").fit(frame, HIDDEN, edges=edges)
    np.testing.assert_array_equal(
        model.predict_proba(frame[::-3]), spreading.predict_proba(X)[::-3]
    )


def test_the_edges_of_a_shuffled_data_frame_name_its_index(spreading):
    frame = pd.DataFrame(X).add_prefix("f").sample(frac=1, random_state=0)
    model = mlgcn.make_classifier("label_propagation")
    model.fit(frame, HIDDEN[frame.index], edges=pd.DataFrame(PAIRS))
    np.testing.assert_allclose(
        model.predict_proba(frame[5:]), spreading.predict_proba(X)[frame.index[5:]], atol=1e-5
    )


@pytest.mark.parametrize("columns", [5, 0], ids=["features", "none"])
def test_new_edges_number_the_rows_that_are_given_and_a_new_id_may_differ_only_in_case(columns):
    frame = pd.DataFrame(X[:, :columns]).add_prefix("f").assign(id=[f"n{j}" for j in range(N)])
    model = mlgcn.make_classifier("label_propagation").fit(frame, HIDDEN, edges=PAIRS)
    rows = frame.iloc[[2, 1, 4, 7]].assign(id=["N0", "n1", "n4", "n7"])
    by_number = model.predict_proba(rows, edges=[(0, 1), (0, 2), (0, 3)])
    by_id = model.predict_proba(rows, edges=[("N0", "n1"), ("N0", "n4"), ("N0", "n7")])
    np.testing.assert_array_equal(by_number, by_id)
    assert by_id[0, :3].argmax() == 1
    shouted = frame.assign(id=frame["id"].str.upper())
    np.testing.assert_array_equal(model.predict_proba(shouted), model.predict_proba(frame))


def test_a_column_that_the_edges_may_name_must_be_called_the_id_or_left_out(tmp_path):
    frame = pd.DataFrame(X).add_prefix("f").assign(node=np.random.RandomState(0).permutation(N))
    edges, table = pd.DataFrame(PAIRS), frame.assign(tags=["a", "b"] * (N // 2))
    with pytest.raises(mlgcn.InputError, match="may name row numbers or the column 'node'"):
        mlgcn.make_classifier("label_propagation").fit(frame, HIDDEN, edges=edges)
    table.to_csv(path := tmp_path / "nodes.csv", index=False)
    with pytest.raises(mlgcn.InputError, match="may name row numbers or the column 'node'"):
        mlgcn.load_dataset(path, tags="tags", edges=edges)
    data = mlgcn.load_dataset(path, tags="tags", edges=edges, ignore="node")
    assert data.edges.edge_count == len(PAIRS)


def test_tuning_on_a_graph_leaves_k_out():
    model = mlgcn.make_classifier("label_propagation", tune=True).fit(X, HIDDEN, edges=PAIRS)
    assert list(model.best_params_) == ["alpha"]
    assert model.tuning_scores_[0][1] > 0.95


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids = np.array([f"n{j}" for j in range(N)])
    tags = [";".join(np.array(list("abcd"))[row == 1]) for row in Y]
    nodes = pd.DataFrame(X).add_prefix("f").assign(id=ids, tags=tags)
    nodes.to_csv("truth.csv", index=False)
    nodes.assign(tags=[*tags[:45], *"?" * 15]).to_csv("nodes.csv", index=False)
    pd.DataFrame(ids[PAIRS], columns=["source", "target"]).to_csv("edges.csv", index=False)
    return nodes


FIT = ["fit", "nodes.csv", "--tags=tags", "--id=id", "--edges=edges.csv", "--model=m.npz"]
USE = ["--model=m.npz", "--out=tagged.csv"]


@pytest.mark.parametrize("flags", [[], ["--ignore=f*"]], ids=["features", "none"])
def test_the_commands_tag_unlabelled_and_new_nodes(files, flags, capsys):
    assert main([*FIT, *flags, "--method=label_propagation,br"]) == 0
    assert "Next: mlgcn predict nodes.csv" in capsys.readouterr().out
    assert main(["predict", "nodes.csv", *USE]) == 0
    assert np.mean(pd.read_csv("tagged.csv")["tags"][45:] == files["tags"][45:]) > 0.9

    pd.concat([files[:1].assign(id="new"), files[50:51]]).to_csv("new.csv", index=False)
    Path("more.csv").write_text("source,target\nnew,n1\nn4,new\nnew,n7\n")
    assert main(["predict", "new.csv", "--edges=more.csv", *USE]) == 0
    assert pd.read_csv("tagged.csv")["tags"].tolist() == ["b;d", "c;d"]

    assert main(["evaluate", "truth.csv", "--model=m.npz"]) == 0
    printed = capsys.readouterr()
    assert "15 rows" in printed.out


def test_the_commands_refuse_what_a_graphs_model_cannot_do(files, capsys):
    assert main([*FIT, "--method=label_propagation"]) == 0
    files.assign(f0=1 - files["f0"]).to_csv("changed.csv", index=False)
    for command, message in [
        (["predict", "changed.csv", *USE], "'n0' is a node of the model's graph, but has other"),
        (["predict", "nodes.csv", *USE, "--words=w.csv"], "needs its whole graph"),
        (["predict", "nodes.csv", *USE, "--explain=e.csv"], "cannot explain"),
        (["export", "--model=m.npz", "--out=tagger"], "cannot be exported"),
        (["evaluate", "nodes.csv", "--model=m.npz"], "learned from the labels of all these nodes"),
        (
            [
                "predict",
                "nodes.csv",
                "--model=m.npz",
                "--edges=edges.csv",
                "--out=edges.csv",
                "--force",
            ],
            "edges.csv",
        ),
    ]:
        capsys.readouterr()
        assert main(command) != 0
        assert message in capsys.readouterr().err
    assert not Path("tagged.csv").exists()


def test_an_audit_finds_a_wrong_tag_and_names_the_neighbours_that_disagree(files, capsys):
    files.assign(tags=["b;d", *files["tags"][1:]]).to_csv("nodes.csv", index=False)
    assert main(["audit", *FIT[1:-1], "--method=label_propagation", "--out=suspects.csv"]) == 0
    worst = pd.read_csv("suspects.csv").iloc[0]
    neighbours = {f"n{j}" for j in PAIRS[PAIRS[:, 0] == 0, 1]}
    assert worst["id"] == "n0"
    assert set(worst["neighbours"].split("; ")) <= neighbours
    assert main(["describe", *FIT[1:-1], "--plot=graph.svg"]) == 0
    assert "the given graph" in Path("graph.svg").read_text()
    assert f"{len(PAIRS)} undirected, with 0 loops" in capsys.readouterr().out


@pytest.mark.slow
def test_nodes_may_have_text(files):
    files.assign(text=[f"word{j % 7} and word{j % 5}" for j in range(N)]).to_csv(
        "all.csv", index=False
    )
    data = mlgcn.load_dataset(
        "all.csv", tags="tags", id="id", text="text", ignore="f*", edges="edges.csv"
    )
    model = mlgcn.make_classifier("gcn_plus").fit(data.x, HIDDEN, edges=data.edges)
    mlgcn.save(model, "m.npz")
    scores = mlgcn.load("m.npz").predict_proba(
        data.x[[*range(N), 0]], edges=[(N, 1), (N, 4), (N, 7)]
    )
    assert average_precision_score(Y[45:], scores[45:N]) > 0.9
    assert scores[N, :3].argmax() == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "least"), [("humloc", 0.31), ("pcg", 0.29), ("blogcatalog", 0.26)]
)
def test_gcn_plus_reaches_its_scores_on_the_catalogues_graphs(name, least, data_dir):
    data = mlgcn.load_dataset(name, data_dir=data_dir)
    y = np.where((data.standard_test | data.standard_validation)[:, None], np.nan, data.y)
    scores = mlgcn.make_classifier("gcn_plus").fit(data.x, y, edges=data.edges).predict_proba(None)
    assert average_precision_score(data.y[data.standard_test], scores[data.standard_test]) > least
