import re

import numpy as np
import pytest

from experiments.config import Curve
from experiments.protocol import Protocol
from experiments.report import markdown
from experiments.report.elements import Picture, Table
from experiments.report.outline import outline
from experiments.report.scores import Scores
from experiments.results.contents import DataFacts
from mlgcn import load_dataset
from mlgcn.metrics import METRICS
from tests.experiments.runs import recipe


@pytest.fixture
def blocks(make_run):
    return lambda losses, **options: list(outline(Scores(*make_run(losses, **options))))


def table_of(blocks, stem):
    (table,) = (block for block in blocks if isinstance(block, Table) and block.stem == stem)
    return table


def shown(entry):
    return entry.text + "*" * int(entry.is_best)


def column(blocks, stem, number=1):
    """Returns {row's name: text}, with a star after the best."""
    return {row[0].text: shown(row[number]) for row in table_of(blocks, stem).rows}


def row(blocks, stem, name):
    """Returns {column's title: text}, with a star after the best."""
    table = table_of(blocks, stem)
    (cells,) = (cells for cells in table.rows if cells[0].text == name)
    return dict(zip(table.header[1:], map(shown, cells[1:]), strict=True))


def stems(blocks, kind=Table | Picture):
    return [block.stem for block in blocks if isinstance(block, kind)]


def test_scores_are_marked_in_the_direction_of_their_metric(blocks):
    losses = {
        ("d", "worse"): [0.500, 0.601, 0.699],
        ("d", "gcn"): [0.2, 0.3, 0.4],
        ("d", "better"): [0.100, 0.201, 0.299],
        ("d", "same"): [0.2, 0.3, 0.4],
    }
    report = blocks(losses, transductive={"gcn"})
    assert list(column(report, "scores_hamming_loss_noise_0").items()) == [
        ("worse", "0.600 ± 0.100 ●"),
        ("gcn†", "0.300 ± 0.100"),
        ("better", "0.200 ± 0.100 ○*"),
        ("same", "0.300 ± 0.100"),
    ]
    precision = column(report, "scores_average_precision_noise_0")
    assert (precision["worse"], precision["better"]) == ("0.400 ± 0.100 ●", "0.800 ± 0.100 ○*")
    tally = column(report, "paired_tally")
    assert tally == {"worse": "1 / 0 / 0", "better": "0 / 0 / 1", "same": "0 / 1 / 0"}
    assert column(report, "seconds_fit")["same"] == "2.000"


def test_pairs_are_matched_by_repeat_and_adjusted_for_their_number(make_run):
    # Differences 0.1, 0.2, 0.3: t = 2 / sqrt(1/3 + 1/4) and p = 1 - t / sqrt(2 + t^2) = 0.1201.
    first, other = [0.3, 0.1, 0.2, 0.9], [0.4, 0.3, 0.5]
    results, study = make_run({("d", "first"): first, ("d", "b"): other, ("d", "c"): first})
    shuffled = results.iloc[[0, 1, 2, 3, 6, 4, 5, 7, 8, 9, 10]]
    report = list(outline(Scores(shuffled, study)))
    paired = column(report, "paired_hamming_loss_noise_0")
    assert paired == {"b": "+0.200 (0.240)", "c": "+0.000 (1.000)"}
    assert column(report, "scores_hamming_loss_noise_0")["b"] == "0.400 ± 0.100 (n = 3)"


def test_all_that_tie_at_the_shown_precision_are_best(blocks):
    report = blocks({("d", "a"): 0.2001, ("d", "b"): 0.2004, ("d", "c"): 0.2006})
    scores = column(report, "scores_hamming_loss_noise_0")
    assert scores == {"a": "0.200*", "b": "0.200*", "c": "0.201"}


def test_a_single_repeat_is_said_to_have_no_test(blocks):
    page = markdown.document(blocks({("d", "a"): 0.1, ("d", "b"): 0.2}))
    assert "no deviation and no t-test" in page
    assert "±" not in page


def test_a_failed_method_is_explained_and_left_out_of_the_ranks(blocks):
    losses = {(dataset, method): [0.1, 0.2] for dataset in "de" for method in ("gcn", "b", "c")}
    del losses["e", "gcn"]
    losses["e", "c"] = [np.nan, 0.2]
    report = blocks(losses, failures=[("e", "gcn", "out of\nmemory")])
    scores = row(report, "scores_one_error_noise_0", "e")
    assert scores == {"gcn": "—", "b": "0.150 ± 0.071*", "c": "0.200 (n = 1)"}
    ranks = row(report, "scores_one_error_noise_0", "Mean rank")
    assert ranks == {"gcn": "—", "b": "1.25*", "c": "1.75"}
    page = markdown.document(report)
    assert "- On e, gcn: out of memory" in page
    assert "left out of that ranking and its test: gcn." in page


@pytest.mark.parametrize(("methods", "datasets", "warns"), [(12, 6, True), (5, 10, False)])
def test_too_few_datasets_get_a_warning(blocks, methods, datasets, warns):
    # Equal differences would send Wilcoxon's test through every permutation, which is slow.
    losses = {(f"d{d}", f"m{m}"): m / (20 + d) for d in range(datasets) for m in range(methods)}
    page = markdown.document(blocks(losses, columns=["one_error"], metrics=["one_error"]))
    assert ("So few data sets can separate almost nothing" in page) == warns
    assert ("the critical difference is 6.8 ranks" in page) == warns


def test_every_metric_is_tabled_and_drawn_against_noise_after_the_headline(blocks):
    losses = {(dataset, method): 0.1 for dataset in "ab" for method in "xy"}
    found = stems(blocks(losses, noise_levels=(0.05, 0.2), columns=METRICS))
    assert len(set(found)) == len(found)
    for metric in METRICS:
        assert {f"noise_{metric}", f"scores_{metric}_noise_0p2"} <= set(found)
    assert found[0] == "comparison_noise_0p05"
    assert found.index("seconds_fit") < found.index("noise_coverage")


def test_the_only_method_left_is_still_reported(blocks):
    report = blocks({("d", "a"): [0.1, 0.3]})
    assert column(report, "scores_one_error_noise_0") == {"a": "0.200 ± 0.141*"}


ONE = {"columns": ["one_error"], "metrics": ["one_error"]}


def test_the_user_chooses_the_reference_and_what_is_tested_and_drawn(blocks):
    losses = {("d", "gcn"): [0.2, 0.3, 0.4], ("d", "br"): [0.100, 0.201, 0.299]}
    options = {"columns": ["one_error", "micro_f1"], "reference": "br", "metrics": ["micro_f1"]}
    report = blocks(losses, noise_levels=(0, 0.1), **options)
    assert column(report, "scores_micro_f1_noise_0")["gcn"] == "0.700 ± 0.100 ●"
    assert column(report, "scores_one_error_noise_0")["gcn"] == "0.300 ± 0.100"
    assert [stem for stem in stems(report, Picture) if "comparison" not in stem] == [
        "noise_micro_f1"
    ]


def test_a_reference_without_results_and_a_metric_without_scores_still_give_a_report(blocks):
    report = blocks({("d", "a"): 0.1, ("d", "b"): 0.2}, reference="c", metrics=["brier"])
    assert "The reference, c, has no results, so a takes its place." in markdown.document(report)
    assert column(report, "scores_brier_noise_0") == {"a": "—", "b": "—"}


def test_display_names_stand_everywhere(blocks):
    losses = {(d, m): [0.1, 0.2] for d in "de" for m in ("label_1", "label_2", "x")}
    del losses["e", "label_2"]
    report = blocks(
        losses,
        names={"label_1": "*Ours*", "label_2": "Theirs"},
        unknown_as_absent={"label_2"},
        failures=[("e", "label_2", "diverged")],
        methods={"label_1": recipe(k=1), "label_2": recipe(), "x": recipe()},
        **ONE,
    )
    table = table_of(report, "scores_one_error_noise_0")
    assert table.header[1:] == ["*Ours*", "Theirs‡", "x"]
    assert "‡ Cannot take unknown labels" in table.key[-1]
    assert not re.search(r"label_\d|[^\\]\*Ours", markdown.document(report))


def test_repeats_of_a_fixed_split_get_no_t_test(blocks):
    losses = {("d", "gcn"): [0.2, 0.3, 0.4], ("d", "br"): [0.100, 0.201, 0.299]}
    report = blocks(losses, fixed_split=True, **ONE)
    assert column(report, "scores_one_error_noise_0")["br"] == "0.200 ± 0.100*"
    assert not [stem for stem in stems(report) if stem.startswith("paired")]
    assert "only what the seeds change" in markdown.document(report)


@pytest.mark.parametrize(
    ("datasets", "cell"), [(5, "0 / 0 / 5 (0.062)"), (6, "0 / 0 / 6 (0.031) ○")]
)
def test_wilcoxon_says_when_nothing_can_be_significant(blocks, datasets, cell):
    losses = {(f"d{d}", m): 0.5 - (m == "b") * (d + 1) / 50 for d in range(datasets) for m in "ab"}
    report = blocks(losses, columns=["micro_f1"], metrics=["micro_f1"])
    assert column(report, "wilcoxon_noise_0") == {"b": cell}
    caption = table_of(report, "wilcoxon_noise_0").caption
    assert ("no difference can be significant" in caption) == (datasets == 5)


@pytest.mark.parametrize(
    ("others", "values", "reference", "compared"),
    [
        (["br"], 3, None, ["br", "gcn:k=0", "gcn:k=1", "gcn:k=2"]),
        (["br"], 9, None, ["br", "gcn:k=0"]),
        (["br"], 9, "gcn:k=4", ["br", "gcn:k=4"]),
        (["br", "gcn"], 9, None, ["br", "gcn"]),
    ],
)
def test_one_method_stands_for_a_long_curve(blocks, others, values, reference, compared):
    curve = Curve("gcn", "k", {f"gcn:k={k}": k for k in range(values)})
    losses = {("d", m): 0.5 - i / 50 for i, m in enumerate([*others, *curve.values])}
    report = blocks(losses, curves=[curve], reference=reference, **ONE)
    assert list(column(report, "scores_one_error_noise_0")) == compared
    assert column(report, "curve_1_one_error_noise_0").keys() >= curve.values.keys()


def test_a_listed_default_stands_for_its_curve(blocks):
    curve = Curve("gcn", "k", {f"gcn:k={k}": k for k in range(4)}, default="gcn:k=2")
    losses = {("d", m): 0.5 - i / 50 for i, m in enumerate([*curve.values, "br"])}
    report = blocks(losses, curves=[curve], **ONE)
    assert list(column(report, "scores_one_error_noise_0")) == ["gcn:k=2", "br"]


def test_datasets_and_settings_are_tabled(blocks):
    methods, yeast = {"a": recipe({"k": (10, 5)}, beta=None), "b": recipe()}, load_dataset("yeast")
    datasets = {"d": DataFacts.of(yeast, Protocol().splits(yeast.y, 1)[0])}
    report = blocks({("d", "b"): 0.1, ("d", "a"): 0.1}, methods=methods, datasets=datasets, **ONE)
    sizes = " ".join(row(report, "setup_datasets", "d").values())
    assert sizes == "2,417 1,933 484 103 14 4.24 0.303 198 7.2"
    assert list(column(report, "setup_settings").items()) == [("a", "beta=none"), ("b", "—")]
    assert column(report, "setup_settings", 2)["a"] == "k=10/5; by Micro F1 on 3 folds"


def test_the_commonest_choice_is_tabled_and_an_edge_of_the_grid_is_noted(make_run):
    grid = {"c": (1.0, 0.1, 10.0), "decay": (0.0, 0.1, 0.2), "k": (10, 5), "h": (8, 4, 16)}
    results, study = make_run(
        {("d", "a"): [0.1] * 4, ("d", "b"): 0.1},
        methods={"a": recipe(grid), "b": recipe()},
        **ONE,
    )
    values = [(10.0, 4), (10.0, 4), (0.1, 8), (10.0, 8)]
    results["chosen"] = [*({"c": c, "decay": 0.0, "k": 5, "h": h} for c, h in values), {}]
    report = list(outline(Scores(results, study)))
    assert column(report, "setup_chosen") == {
        "a: c": "10 (3/4) ↑",
        "a: decay": "0 (4/4)",
        "a: k": "5 (4/4)",
        "a: h": "8 (2/4)",
    }
    assert "their grid: a chose its highest c, 10, 3 times in 4." in markdown.document(report)
