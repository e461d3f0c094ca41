import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_recall_fscore_support

import mlgcn
from mlgcn.workflows.audit import error_log_odds

pytestmark = pytest.mark.filterwarnings("ignore::mlgcn.Notice")
BR = mlgcn.make_classifier("br", C=100)


@pytest.fixture(scope="module")
def data(make_tickets):
    return mlgcn.load_dataset(make_tickets(), tags="tags", id="id", text="text")


@pytest.fixture(scope="module")
def contest(data):
    return mlgcn.fit_best(data, ["prior", BR], metric="hamming_loss")


def test_the_best_on_the_hold_out_is_fitted_on_all_rows(contest, data):
    assert contest.name == "BinaryRelevanceClassifier(C=100)"
    assert [trial.evaluation.rows for trial in contest.trials.values()] == [40, 40]
    rules = contest.trials["prior"].rules
    assert list(rules) == ["own", "micro_f1", "tuned", "precision:0.9"]
    assert rules["micro_f1"]["micro_f1"] > rules["own"]["micro_f1"] == 0
    alone = mlgcn.make_classifier("br", C=100).fit(data.x, data.y)
    np.testing.assert_allclose(contest.model.predict_proba(data.x), alone.predict_proba(data.x))
    assert not hasattr(BR, "label_names_")


def test_an_evaluation_is_scikit_learns_and_names_unseen_tags(contest, data, make_tickets):
    new = make_tickets(50, seed=1)
    new["tags"] = new["tags"].str.replace("login", "LOGIN").str.replace("late", "novel")
    truth = new["tags"].str.lower().str.get_dummies(";")
    with pytest.warns(mlgcn.Notice, match="never saw 1 tag"):
        found = mlgcn.evaluate_model(contest.model, new)
    assert found.unseen_tags == {"novel": truth["novel"].sum()}

    y = truth.reindex(columns=data.label_names, fill_value=0).to_numpy()
    scores, predicted = contest.model.decision_function(new), contest.model.predict(new)
    assert found.metrics == pytest.approx(mlgcn.evaluate(y, scores, predicted, probabilities=True))
    expected = precision_recall_fscore_support(y[:, 2], predicted[:, 2], average="binary")[:3]
    assert [found.per_label["login"][n] for n in ("precision", "recall", "f1")] == list(expected)
    assert found.prior["brier"] == pytest.approx(np.mean((y - data.y.mean(axis=0)) ** 2), abs=1e-6)
    assert found.curve("login").precision[0] == pytest.approx(y[:, 2].mean())


def test_label_columns_match_by_name_and_a_missing_one_is_refused(make_problem):
    x, y = make_problem()
    x, y = pd.DataFrame(x, columns=list("abcde")), pd.DataFrame(y, columns=list("wxyz"))
    model = mlgcn.make_classifier("br").fit(x, y)
    found = mlgcn.evaluate_model(model, pd.concat([y[list("zyxw")], x], axis=1))
    assert found.metrics["subset_accuracy"] == model.score(x, y)
    with pytest.raises(mlgcn.InputError, match="'w'"):
        mlgcn.evaluate_model(model, pd.concat([y[list("xyz")], x], axis=1))


def test_an_audit_puts_planted_errors_first(make_tickets):
    frame = make_tickets()
    lost, added = (frame.index[frame["tags"] == tags][0] for tags in ("billing", ""))
    frame.loc[[lost, added, 199], "tags"] = "", "login", "?"
    data = mlgcn.load_dataset(frame, tags="tags", id="id", text="text")
    suspects = mlgcn.audit(data, BR, top=800)
    assert len(suspects) == 4 * 199
    assert {s[:3] for s in suspects[:3]} > {(lost, "billing", 0), (added, "login", 1)}
    with pytest.raises(mlgcn.InputError, match="needs probabilities"):
        mlgcn.audit(data, "mlsvm")


def test_among_rare_tags_a_missing_one_is_likelier_than_an_equally_disputed_wrong_one():
    y, scores = np.zeros((10, 10)), np.full((10, 10), 0.9)
    y[0, 0], scores[0, 0] = 1, 0.1
    # The odds are 9 for both, and the root of (99 + 1) / (1 + 1) tells them apart.
    expected = np.log([9 / 50**0.5, 9 * 50**0.5])
    np.testing.assert_allclose(error_log_odds(y, scores)[0, :2], expected)


def test_at_least_one_says_that_it_lowers_a_promised_precision(data):
    model = mlgcn.make_classifier("br", C=100, threshold="precision:0.9", at_least_one=True)
    with pytest.warns(
        mlgcn.Notice, match="at_least_one adds labels that are below their thresholds"
    ):
        model.fit(data.x, data.y)
