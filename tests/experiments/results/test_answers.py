import numpy as np
import pytest
from sklearn import metrics

import mlgcn
from experiments.main import main
from experiments.report import setup_tables, writer
from experiments.report.scores import Scores
from experiments.results import Answers, read_answers
from experiments.results.store import Store
from mlgcn.errors import InputError


def test_stored_answers_give_exactly_the_stored_metrics(finished, make_problem):
    _, truth = make_problem()
    for result in Store(finished).results():
        y, scores, predicted, rows, _ = read_answers(finished, *result.pair, *result.cell)
        np.testing.assert_array_equal(y, truth[rows])
        np.testing.assert_equal(
            mlgcn.evaluate(y, scores, predicted, probabilities=True), result.metrics
        )


def test_unknown_labels_and_near_ties_survive(tmp_path):
    y, scores = np.array([[1, 0, np.nan]]), np.array([[0.5 + 1e-12, 0.5, 0.5]])
    answers = Answers(y, scores, scores > 0.5, np.array([7]), False)
    (tmp_path / "cell.npz").write_bytes(answers.to_bytes())
    np.testing.assert_equal(tuple(Answers.read(tmp_path / "cell.npz")), tuple(answers))


def test_past_the_limit_only_decisions_are_kept_and_then_nothing(toy, tmp_path, capsys):
    def run(*flags):
        path.with_suffix(".json").unlink(missing_ok=True)
        assert (
            main([*toy, "--methods=br", "--repeats=1", "--noise=0", f"--out={tmp_path}", *flags])
            == 0
        )

    path = tmp_path / "cells/toy/br/noise=0.0,repeat=0.npz"
    run()
    whole, limit = read_answers(tmp_path, "toy", "br"), path.stat().st_size - 1
    run(f"--scores_mb={limit / 1e6}")
    part = read_answers(tmp_path, "toy", "br")
    assert (part.scores, path.stat().st_size <= limit) == (None, True)
    assert "a higher --scores_mb" in capsys.readouterr().err
    np.testing.assert_array_equal(part.per_label()[:, :4], whole.per_label()[:, :4])
    assert np.isnan(part.per_label()[:, 4:]).all()

    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="is damaged"):
        read_answers(tmp_path, "toy", "br")
    run("--scores_mb=1e-4")
    with pytest.raises(InputError, match="but not its scores"):
        read_answers(tmp_path, "toy", "br")
    with pytest.raises(InputError, match="no result of cc on toy"):
        read_answers(tmp_path, "toy", "cc")


def test_what_the_report_is_told(toy, tmp_path, monkeypatch):
    told = []
    monkeypatch.setattr(writer, "write_report", lambda *arguments: told.extend(arguments))
    flags = ["--methods=br:C=1/2,br:tune=true", "--reference=br:C=2", "--names=br:C=1=One"]
    assert (
        main([*toy, *flags, "--report", "--repeats=2", "--metrics=brier", f"--out={tmp_path}"]) == 0
    )
    table, _, study = told
    assert [list(chosen) for chosen in table["chosen"]] == [[]] * 8 + [["C"]] * 4
    shown = study.presentation
    assert (shown.reference, shown.metrics, shown.names) == ("br:C=2", ["brier"], {"br:C=1": "One"})
    assert shown.curves == [("br", "C", {"br:C=1": 1, "br:C=2": 2}, "br:C=1")]
    _, fixed, tuned = setup_tables.settings_table(Scores(table, study)).rows
    assert ("C=2" in fixed[1].text, "C=" in tuned[1].text, tuned[2].text[:2]) == (True, False, "C=")

    data = mlgcn.load_dataset(tmp_path / "toy.npz")
    assert (study.datasets["toy"].train, study.datasets["toy"].test) == (48, 12)
    assert study.test_train_ratio == {"toy": 12 / 48}

    expected = []
    for repeat in (0, 1):
        y, scores, predicted, *_ = read_answers(tmp_path, "toy", "br:C=2", 0.1, repeat)
        *decided, positives = metrics.precision_recall_fscore_support(y, predicted, zero_division=0)
        ranked = metrics.average_precision_score, metrics.roc_auc_score
        expected.append([positives, *decided, *(f(y, scores, average=None) for f in ranked)])
    ours = study.per_label.query("method == 'br:C=2' and noise == 0.1")
    assert list(ours["label"]) == data.label_names
    np.testing.assert_allclose(ours.loc[:, "positives":].T, np.mean(expected, axis=0))
