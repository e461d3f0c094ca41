"""The rule that `mlgcn fit` chooses, and what it prints."""

import re
import shlex
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, f1_score

import mlgcn
from mlgcn.cli.main import main
from mlgcn.engine import run
from mlgcn.engine.problem import Problem
from mlgcn.workflows.hold_out import parts_for_one_fit

pytestmark = pytest.mark.filterwarnings("ignore::mlgcn.Notice")


@pytest.fixture
def fit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(x, y, *flags):
        parts = [pd.DataFrame(x).add_prefix("f"), pd.DataFrame(y * 1).add_prefix("is_")]
        pd.concat(parts, axis=1).to_csv("data.csv", index=False)
        assert main(["fit", "data.csv", "--labels=is_*", "--model=m.npz", *flags]) == 0
        return capsys.readouterr()

    return run


def figures(printed, name):
    lines = re.findall(rf"^{name} +([\d. ]+)", printed, re.MULTILINE)
    return [list(map(float, line.split())) for line in lines]


@pytest.fixture(scope="module")
def weak():
    rng = np.random.RandomState(0)
    x = rng.uniform(size=(600, 4))
    return x, rng.uniform(size=(600, 4)) < 0.55 * x


def test_on_weak_data_the_default_beats_ignoring_the_features_and_the_table_is_true(fit, weak):
    printed = fit(*weak, "--method=br").out
    [(f1, prior), under_rule] = figures(printed, "micro_f1")
    assert figures(printed, "own")[0][0] < prior < f1 == under_rule[0]
    assert mlgcn.load("m.npz").threshold == "micro_f1"
    for rule, saved in {"own": None, "tuned": "tuned"}.items():
        fitted = fit(*weak, "--method=br", f"--threshold={rule}").out
        scores = [figures(fitted, f"micro_{name}")[0][0] for name in ("f1", "precision", "recall")]
        assert (scores, mlgcn.load("m.npz").threshold) == (figures(printed, rule)[0][:3], saved)


def test_fit_best_has_that_default_too_and_an_estimator_does_not(weak):
    parts = [pd.DataFrame(part * 1).add_prefix(name) for name, part in zip("xy", weak, strict=True)]
    data, estimator = (
        mlgcn.load_dataset(pd.concat(parts, axis=1), labels="y*"),
        mlgcn.make_classifier("br"),
    )
    best = mlgcn.fit_best(data, [estimator]).model
    assert (best.threshold, estimator.threshold) == ("micro_f1", None)
    assert best.predict(data.x).mean() > 0.4 > estimator.fit(data.x, data.y).predict(data.x).mean()


def test_under_the_default_rule_a_repeated_row_gets_its_own_tags(fit):
    rng = np.random.RandomState(0)
    x, y = rng.uniform(size=(30, 4)), rng.randint(2, size=(30, 4))
    fit(x.repeat(4, axis=0), y.repeat(4, axis=0), "--method=mlknn:k=3")
    np.testing.assert_array_equal(mlgcn.load("m.npz").predict(x), y)


def test_too_few_rows_for_a_threshold_leave_the_method_to_decide(fit, weak):
    printed = fit(weak[0][:14], weak[1][:14], "--method=mlknn")
    assert "the method's own decision will choose the tags" in printed.err
    assert mlgcn.load("m.npz").threshold is None


def test_a_withheld_tag_is_given_its_true_cause(fit, weak):
    x, y = weak[0], weak[1].copy()
    y[:, 3] = np.arange(600) < 8
    notes = fit(x, y, "--method=br", "--threshold=precision:0.9").err
    assert re.search(r"fewer than 9 examples .*: 'is_3'\n", notes)
    assert re.search(r"no threshold reliably reaches .*: 'is_0', 'is_1', 'is_2'\n", notes)


def test_it_leads_with_f1_shows_few_of_many_tags_and_ends_with_the_next_command(fit, weak):
    x, y = weak[0][:100], weak[0][:100, :1] < np.linspace(0.2, 0.8, 20)
    printed = fit(x, y, "--method=prior", "--model=my model.npz").out
    lines = printed.strip().splitlines()
    assert [line.split()[0] for line in lines[3:6]] == [
        "micro_f1",
        "micro_precision",
        "micro_recall",
    ]
    assert "chosen by the rule micro_f1" in printed
    f1 = [row[3] for row in figures(printed, r"is_\d+")]
    every = [row[3] for row in figures(fit(x, y, "--method=prior", "--all_tags").out, r"is_\d+")]
    assert (len(every), "--all_tags" in printed) == (20, True)
    assert f1 == sorted(every, reverse=True)[:5] + sorted(every, reverse=True)[-5:]

    assert lines[-4].startswith("Saved my model.npz: prior on 100 rows and 20 tags")
    assert lines[-2] == "It holds no training row."
    assert main(shlex.split(lines[-1].replace("NEW", "data"))[2:]) == 0


def test_a_method_that_leaves_rows_out_is_fitted_once_and_scored_on_all_rows(
    fit, make_problem, monkeypatch
):
    spy = mock.Mock(wraps=run._fit_together)
    monkeypatch.setattr(run, "_fit_together", spy)
    x, y = make_problem()
    printed = fit(x, y).out
    assert spy.call_count == 1
    assert "Scores on 60 held-out rows" in printed
    assert re.search(r"Plan: numbers are coded \d+% as measurements", printed)

    same = mlgcn.make_classifier("gcn_plus", threshold="micro_f1").fit(
        x.astype(str).astype(float), y
    )
    np.testing.assert_allclose(mlgcn.load("m.npz").thresholds_, same.thresholds_, atol=1e-4)
    scores = np.asarray(same._model.method.predict_fitted(same._model.state)[0])[:60]
    [[shown, _]] = figures(printed, "mean_average_precision")
    assert shown == pytest.approx(average_precision_score(y, scores), abs=0.001)


def test_no_row_helps_to_choose_the_thresholds_that_judge_it(fit):
    rng = np.random.RandomState(0)
    x, y = rng.uniform(size=(60, 5)), rng.uniform(size=(60, 4)) < 0.3
    [[*_, shown]] = figures(fit(x, y, "--threshold=tuned").out, "tuned")
    model = mlgcn.make_classifier("gcn_plus", threshold="tuned").fit(x, y)
    scores = np.asarray(model._model.method.predict_fitted(model._model.state)[0])[:60]
    assert shown < f1_score(y, scores > model.thresholds_, average="macro") - 0.01


@pytest.mark.parametrize("flaw", ["rare tags", "one large group"])
def test_out_of_fold_scores_that_would_flatter_are_not_used(flaw):
    y = np.eye(40)[np.arange(80) % (40 if flaw == "rare tags" else 4)]
    groups = np.maximum(np.arange(80), 71 if flaw == "one large group" else 0)
    assert parts_for_one_fit(Problem.of_rows(y, y, None, 0, groups)) is None
    assert parts_for_one_fit(Problem.of_rows(y, np.eye(4)[np.arange(80) % 4], None, 0)).max() == 4
