import pandas as pd
import pytest

from experiments.benchmarks.tables import gcn_plus, league, stored
from experiments.benchmarks.tables.comparisons import HEADLINE, lead, mean_ranks, paired_means
from experiments.benchmarks.tables.league import League
from experiments.benchmarks.tables.pages import MINUS


def results(scores, dataset="d", noise=0, metrics=HEADLINE):
    """Gives every metric one score, so that the first two are losses and the last two gains."""
    return pd.DataFrame(
        {"dataset": dataset, "noise": noise, "method": method, "repeat": repeat}
        | dict.fromkeys(metrics, score)
        for method, by_repeat in scores.items()
        for repeat, score in enumerate(by_repeat)
    )


THREE = {"gcn_plus": [0.2, 0.4, 0.9], "a": [0.1, 0.3], "b": [0.5, 0.7]}
MEANS = paired_means(results(THREE), list(THREE))


def test_the_lead_is_over_each_metrics_best_rival_on_the_shared_repeats():
    assert lead(MEANS, ["gcn_plus"]).iloc[0].tolist() == pytest.approx([-0.1, -0.1, -0.3, -0.3])


def test_rank_one_is_the_best_in_either_direction():
    ranks = mean_ranks(MEANS)
    assert (ranks.loc["a"].tolist(), ranks.loc["gcn_plus"].tolist()) == ([1, 1, 3, 3], [2] * 4)


@pytest.fixture(scope="module")
def entered():
    ours = {"yeast": [0.2, 0.4, 0.9], "scene": [0.1, 0.2], "birds": [0.5], "alone": [0.5]}
    theirs = {
        "yeast": {"br:tune_folds=1": [0.1, 0.3], "svm_rbf": [0.5, 0.7]},
        "scene": {"br": [0.15, 0.15]},  # A tie, though not in floating point.
        "birds": {"br": [0.500001]},
        "unentered": {"br": [0.5]},
    }
    return League.of(
        "gcn_plus",
        pd.concat(results({"gcn_plus": scores}, name) for name, scores in ours.items()),
        pd.concat(results(scores, name) for name, scores in theirs.items()),
    )


def test_the_league_names_the_rival_that_wins_and_those_that_did_not_run(entered):
    table = league.cells(entered.development())
    assert table.index.tolist() == ["scene", "yeast"]
    assert table.loc["yeast", ["Repeats", "one_error", "average_precision"]].tolist() == [
        2,
        f"0.3000 (**{MINUS}0.1000** `br`)",
        f"0.3000 (**{MINUS}0.3000** `svm_rbf`)",
    ]
    assert table.loc["scene", "one_error"] == "0.1500 (+0.0000)"
    assert table["Not run"].str.contains("svm_rbf").tolist() == [True, False]


def test_a_tie_counts_as_won_and_the_smallest_loss_does_not(entered):
    table = league.summary(entered)
    assert table["Cells won or tied"].to_dict() == {
        "Development": "4 of 8 (50.0%)",
        "Set aside": "2 of 4 (50.0%)",
        "All": "6 of 12 (50.0%)",
    }
    assert table.loc["All", "Worst deficit"] == "0.3000 (yeast, `average_precision`)"


def test_a_rival_is_ranked_only_where_it_ran(entered):
    table = league.ranks(entered).loc["All", ["Ran on", "one_error"]]
    assert table.T.to_dict("list") == {
        "`gcn_plus`": [3, "1.50"],
        "`br`": [3, "1.50"],
        "`svm_rbf`": [1, "3.00"],
    }


def test_under_noise_the_best_of_four_must_be_matched():
    stock = {name: [0.5] for name in ("br", gcn_plus.KNN, "extra_trees", "gcn_plus")}
    rows = [results(stock | {"svm_rbf:shared_kernel=true": [0.5 + x]}, noise=x) for x in (0, 0.1)]
    table = gcn_plus.under_noise(pd.concat(rows))
    assert table["Cells won or tied"].str[:6].tolist() == ["4 of 4", "2 of 4", "6 of 8"]


def test_each_f1_comes_from_the_rule_that_aims_at_it():
    scores = {gcn_plus.FOR_MICRO_F1: [0.6, 0.7], gcn_plus.FOR_MACRO_F1: [0.5]}
    rows = results(scores, "yeast", metrics=stored.RUNS["f1"].columns)
    table = gcn_plus.beside_published_f1(rows.assign(macro_f1_present=0.4))
    assert table.loc["yeast"].tolist() == ["0.650", "0.682", "**0.500**", "0.400", "0.483"]
    assert table.loc["scene", "Micro F1"] == "not run"
    assert table.loc["Reached"].tolist() == ["0 of 7", "", "1 of 7", "0 of 7", ""]


def test_a_variant_that_is_worse_has_a_positive_loss_and_the_higher_rank():
    rows = results({"gcn_plus": [0.5, 0.9], gcn_plus.WITHOUT_UNLABELLED: [0.502]})
    assert gcn_plus.ablation(rows).iloc[0].tolist() == [1, *["+2.0"] * 2, *[f"{MINUS}2.0"] * 2]
    ranks = gcn_plus.unlabelled_ranks(rows).loc["`gcn_plus`"]
    assert ranks.tolist() == [1, "1.00", "1.00", "2.00", "2.00"]


def test_on_small_sets_a_narrow_loss_is_close_but_not_won():
    scores = dict.fromkeys(["gcn_plus", *gcn_plus.SMALL_RIVALS], (0.5,))
    table = gcn_plus.small_summary(results(scores | {"br": [0.504], "boosting": [0.49]}))
    assert table.loc["The best"].str[:6].tolist() == ["0 of 4", "0.0100", "2 of 4"]
    assert table.loc["`br`"].str[:6].tolist() == ["2 of 4", "0.0040", "4 of 4"]
