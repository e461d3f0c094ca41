import numpy as np
import pytest

from experiments.report import markdown
from experiments.report.elements import Picture, Table
from experiments.report.outline import outline
from experiments.report.scores import Scores
from mlgcn.metrics import METRICS


@pytest.fixture
def blocks(make_run):
    return lambda losses, **options: list(outline(Scores(*make_run(losses, **options))))


def column(blocks, stem, number=1):
    """Returns {method: text}, with a star after the best."""
    (table,) = (block for block in blocks if isinstance(block, Table) and block.stem == stem)
    return {row[0].text: row[number].text + "*" * int(row[number].is_best) for row in table.rows}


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
    scores = column(report, "scores_one_error_noise_0", 2)
    assert scores == {"gcn": "—", "b": "0.150 ± 0.071*", "c": "0.200 (n = 1)"}
    page = markdown.document(report)
    assert "- On e, gcn: out of memory" in page
    assert "left out of that ranking and its test: gcn." in page


@pytest.mark.parametrize(("methods", "datasets", "warns"), [(12, 6, True), (5, 10, False)])
def test_too_few_datasets_get_a_warning(blocks, methods, datasets, warns):
    losses = {(f"d{d}", f"m{m}"): m / 20 for d in range(datasets) for m in range(methods)}
    page = markdown.document(blocks(losses))
    assert ("So few data sets can separate almost nothing" in page) == warns
    assert ("the critical difference is 6.8 ranks" in page) == warns


def test_every_metric_is_tabled_and_drawn_against_noise_after_the_headline(blocks):
    losses = {(dataset, method): 0.1 for dataset in "abcde" for method in "xy"}
    report = blocks(losses, noise_levels=(0.05, 0.2), metrics=METRICS)
    stems = [block.stem for block in report if isinstance(block, Table | Picture)]
    assert len(set(stems)) == len(stems)
    for metric in METRICS:
        assert {f"noise_{metric}", f"scores_{metric}_noise_0p2_part_2"} <= set(stems)
    assert stems[0] == "comparison_noise_0p05"
    assert stems.index("seconds_fit") < stems.index("noise_coverage")


def test_the_only_method_left_is_still_reported(blocks):
    report = blocks({("d", "a"): [0.1, 0.3]})
    assert column(report, "scores_one_error_noise_0") == {"a": "0.200 ± 0.141*"}
