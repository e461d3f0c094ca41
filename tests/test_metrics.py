import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import mlgcn
from mlgcn.metrics import METRICS

NAN = np.nan


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("distinct_scores", [3, 10**6])
def test_every_metric_agrees_with_scikit_learn(seed, distinct_scores):
    rng = np.random.RandomState(seed)
    y, predicted = (rng.uniform(size=(2, 40, 6)) < 0.35).astype(int)
    y[0], y[1], predicted[0] = 0, 1, 0
    scores = rng.randint(distinct_scores, size=y.shape) / distinct_scores
    both = (y.sum(axis=1) > 0) & (y.sum(axis=1) < 6)
    on_top = scores == scores.max(axis=1, keepdims=True)
    expected = {
        "hamming_loss": sk.hamming_loss(y, predicted),
        "one_error": (on_top & (y == 0)).any(axis=1)[both].mean(),
        "coverage": sk.coverage_error(y[both], scores[both]) - 1,
        "ranking_loss": sk.label_ranking_loss(y[both], scores[both]),
        "average_precision": sk.label_ranking_average_precision_score(y[both], scores[both]),
        "mean_average_precision": sk.average_precision_score(y, scores),
        "subset_accuracy": sk.accuracy_score(y, predicted),
        "macro_f1_present": sk.f1_score(y, predicted, average="macro"),
        "brier": sk.brier_score_loss(y.ravel(), scores.ravel()),
        "micro_auc": sk.roc_auc_score(y, scores, average="micro"),
        "macro_auc": sk.roc_auc_score(y, scores),
        "jaccard_accuracy": sk.jaccard_score(y, predicted, average="samples", zero_division=1),
    }
    untied = scores - 1e-9 * y
    for k in (1, 3, 5):
        expected[f"precision_at_{k}"] = np.take_along_axis(y, np.argsort(-untied)[:, :k], 1).mean()
        expected[f"ndcg_at_{k}"] = sk.ndcg_score(y, untied, k=k)
    for ours, theirs in {"example": "samples", "micro": "micro", "macro": "macro"}.items():
        values = sk.precision_recall_fscore_support(y, predicted, average=theirs, zero_division=0)
        # scikit-learn gives 0 where we give 1: nothing to find, and nothing predicted.
        bonus = np.mean(~(y | predicted).any(axis=1)) if ours == "example" else 0
        for name, value in zip(["precision", "recall", "f1"], values, strict=False):
            expected[f"{ours}_{name}"] = value + bonus

    result = mlgcn.evaluate(y, scores, predicted, probabilities=True)
    assert list(result) == list(METRICS)
    assert result == pytest.approx(expected, abs=1e-6)
    del result["brier"]
    assert mlgcn.evaluate(y[:, ::-1], scores[:, ::-1], predicted[:, ::-1]) == pytest.approx(result)


def test_coverage_is_the_worst_rank_less_one():
    y = [[1, 0, 0], [0, 0, 1]]
    assert mlgcn.evaluate(y, [[0.75, 0.5, 1], [1, 0.2, 0.1]], y)["coverage"] == 1.5


def test_unknown_labels_are_left_out():
    result = mlgcn.evaluate([[1, NAN], [0, 1]], [[0.1, 0.9], [0.2, 0.8]], np.ones((2, 2)))
    assert result["hamming_loss"] == pytest.approx(1 / 3)
    assert result["subset_accuracy"] == 0.5
    assert result["jaccard_accuracy"] == 0.75
    assert result["mean_average_precision"] == 0.75
    assert result["micro_auc"] == 0.5

    result = mlgcn.evaluate([[1, NAN, 0], [NAN] * 3], [[0.5, 0.9, 0.1]] * 2, [[1, 1, 0]] * 2)
    assert (result["one_error"], result["coverage"], result["example_f1"]) == (0, 0, 1)


def test_ties_take_the_worst_rank_and_count_as_half_in_auc():
    result = mlgcn.evaluate([[1, 0, 0], [0, 1, 1]], np.zeros((2, 3)), np.zeros((2, 3)))
    assert (result["one_error"], result["coverage"], result["ranking_loss"]) == (1, 2, 1)
    assert (result["average_precision"], result["macro_auc"]) == pytest.approx((0.5, 0.5))


@pytest.mark.parametrize(
    ("y", "scores", "precisions", "ndcg_at_3"),
    [
        ([0, 1, 0, 1], [4, 3, 2, 1], (0, 1 / 3, 2 / 5), 0.6309 / 1.6309),
        ([1, 1, 0, 0], [1, 1, 0, 0], (1, 2 / 3, 2 / 5), 1),
        ([1, 1, 0, 0], [1, 1, 1, 1], (0, 1 / 3, 2 / 5), 0.5 / 1.6309),
        ([NAN, NAN, NAN, 1], [4, 3, 2, 1], (1, 1 / 3, 1 / 5), 1),
        ([0, 0, 0, 0], [4, 3, 2, 1], (0, 0, 0), 0),
    ],
    ids=["plain", "harmless tie", "worst order", "unknown take no place", "nothing to find"],
)
def test_the_top_k_of_one_row_beside_an_unlabelled_one(y, scores, precisions, ndcg_at_3):
    result = mlgcn.evaluate([y, [NAN] * 4], [scores] * 2, np.zeros((2, 4)))
    assert [result[f"precision_at_{k}"] for k in (1, 3, 5)] == pytest.approx(precisions)
    assert result["ndcg_at_3"] == pytest.approx(ndcg_at_3, abs=1e-4)


def test_with_nothing_to_find_silence_is_perfect_and_ranking_is_undefined():
    nothing = np.zeros((2, 3))
    result = mlgcn.evaluate(nothing, nothing, nothing)
    assert result["micro_f1"] == result["macro_precision"] == result["example_recall"] == 1
    assert result["jaccard_accuracy"] == 1
    assert np.isnan([result["average_precision"], result["mean_average_precision"]]).all()
    assert mlgcn.evaluate(nothing, nothing, nothing + 1)["macro_recall"] == 0


def test_scores_that_differ_only_in_float64_do_not_tie():
    y = [[1, 0, 0], [1, 0, 0]]
    assert mlgcn.evaluate(y, [[1 + 1e-12, 1, 1]] * 2, y)["one_error"] == 0


@pytest.mark.parametrize(
    ("y", "scores", "message"),
    [
        ([[1, 2]], [[0, 0]], "holds 2 in row 0, column 1"),
        ([[1, 0]], [[0]], "the same shape"),
        ([[1, 0]], [[NAN, 0]], "NaN"),
    ],
)
def test_bad_arrays_are_refused(y, scores, message):
    with pytest.raises(mlgcn.InputError, match=message):
        mlgcn.evaluate(y, scores, [[1, 0]])


def test_absent_labels_flatter_macro_f1_and_not_the_metric_beside_it():
    y = np.eye(4, 40)
    result = mlgcn.evaluate(y, 0 * y, 0 * y)
    assert (result["macro_f1"], result["macro_f1_present"]) == (0.9, 0)


def test_data_frames_are_matched_by_name():
    rng = np.random.RandomState(0)
    y, scores = (
        pd.DataFrame(a, columns=list("abc")) for a in (rng.rand(20, 3) > 0.5, rng.rand(20, 3))
    )
    expected, predicted = mlgcn.evaluate(y.values, scores.values, scores.values > 0.5), scores > 0.5
    assert mlgcn.evaluate(y, scores[list("cab")], predicted[list("bca")]) == expected
    assert mlgcn.evaluate(y, scores.add_prefix("score_"), predicted.values) == expected
    with pytest.raises(mlgcn.InputError, match="scores cannot be matched by name: see 'c', 'd'"):
        mlgcn.evaluate(y, scores.rename(columns={"c": "d"}), predicted)
