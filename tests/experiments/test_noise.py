import numpy as np
import pandas as pd
import pytest

import mlgcn
from experiments import fits, noise
from experiments.main import main
from experiments.protocol import Protocol
from experiments.results import read_answers
from experiments.sweep import Cell, load_sweep
from tests.experiments.runs import config, results

IN_TRAINING = ["train_features", "label_flips", "missing_labels", "unlabelled"]


def fits_of(*flags):
    sweep = load_sweep(config(*flags))
    return [fits.PairFits(sweep, pair) for pair in sweep.pairs]


@pytest.mark.parametrize("kind", IN_TRAINING)
def test_only_training_rows_change_and_alike_for_every_method(toy, kind):
    gcn, br = fits_of(*toy, "--methods=gcn,br", f"--noise_kind={kind}")
    ours, theirs, data = gcn.problem(Cell(0.5, 1)), br.problem(Cell(0.5, 1)), gcn.data
    np.testing.assert_array_equal(np.hstack([ours.x, ours.y]), np.hstack([theirs.x, theirs.y]))
    test = ours.test_rows
    np.testing.assert_array_equal(ours.y[test], data.y[test])
    for problem in (ours, theirs):
        assert problem.test_noise is None
        np.testing.assert_array_equal(problem.x[test], data.x[test])
    on_features = kind == "train_features"
    assert ((ours.x != data.x).any(), (ours.y != data.y).any()) == (on_features, not on_features)


@pytest.mark.parametrize(
    ("kind", "counts"),
    [("label_flips", [19, 154]), ("missing_labels", [19, 154]), ("unlabelled", [5 * 4, 38 * 4])],
)
def test_a_level_is_an_exact_share_and_holds_the_lower_levels(toy, kind, counts):
    [br] = fits_of(*toy, "--methods=br", f"--noise_kind={kind}")
    cells = Cell(0.1, 0), Cell(0.8, 0)
    low, high = (br.problem(cell).y != br.data.y for cell in cells)
    assert [low.sum(), high.sum()] == counts  # Of 48 rows with 4 labels.
    assert (high >= low).all()
    assert np.isnan(br.problem(cells[1]).y).sum() == (0 if kind == "label_flips" else counts[1])
    assert kind != "unlabelled" or high.any(axis=1).sum() == 38


def test_a_share_is_of_the_labels_that_were_known():
    y, rng = np.array([[0, 1], [np.nan, np.nan]] * 10), np.random.RandomState(0)
    assert np.isnan(noise.hide_labels(rng, y, 0.25)).sum() == 20 + 5
    assert np.isnan(noise.hide_rows(rng, y, 0.3)).sum() == 20 + 6
    assert np.nansum(abs(noise.flip_labels(rng, y, 0.25) - y)) == 5


def test_noise_on_training_features_written_out():
    x = np.random.RandomState(1).rand(20, 3) * [1, 1000, 0]
    rng = np.random.RandomState(2)
    train, expected = rng.permutation(20)[:16], x.copy()
    expected[train] += 0.1 * np.ptp(x[train], axis=0) * rng.standard_normal((16, 3))
    split = Protocol().splits(np.zeros((20, 1)), 3)[2]
    np.testing.assert_allclose(
        split.with_training_noise(x, 0.1, noise.add_noise_by_range), expected
    )


@pytest.mark.parametrize("kind", noise.NOISE_KINDS)
def test_level_zero_is_the_clean_run(toy, finished, tmp_path, kind):
    assert main([*toy, "--methods=br", f"--noise_kind={kind}", f"--out={tmp_path}"]) == 0
    ours, clean = (results(folder).loc["toy", "br"] for folder in (tmp_path, finished))
    pd.testing.assert_frame_equal(ours.loc[0], clean.loc[0], check_exact=True)
    assert not ours.loc[0.1].equals(ours.loc[0])


def test_a_method_that_cannot_take_unknown_labels_gets_them_as_absent(toy, tmp_path, capsys):
    flags = [
        *toy,
        "--methods=br,mlknn",
        "--noise_kind=missing_labels",
        "--noise=0.6",
        "--repeats=1",
    ]
    assert main([*flags, f"--out={tmp_path}"]) == 0
    printed = capsys.readouterr().out
    assert ("mlknn^" in printed, "br^" in printed, "counts as absent" in printed) == (1, 0, 1)

    hidden, answers = (
        fits_of(*flags)[0].problem(Cell(0.6, 0)),
        read_answers(tmp_path, "toy", "mlknn", 0.6),
    )
    kept = ~np.isnan(hidden.labels()).all(axis=1)
    assert not kept.all()
    model = mlgcn.make_classifier("mlknn").fit(hidden.features()[kept], hidden.labels()[kept] == 1)
    np.testing.assert_allclose(
        answers.scores, model.predict_proba(hidden.x[answers.rows]), atol=1e-5
    )


def test_large_data_is_corrupted_a_few_fits_at_a_time_to_the_same_results(
    toy, tmp_path, monkeypatch
):
    def spy(recipe, problems, *rest, choose_fits=fits.choose_fits):
        held.append(len(problems))
        return choose_fits(recipe, problems, *rest)

    flags, held = [*toy, "--methods=br", "--noise_kind=train_features"], []
    assert main([*flags, f"--out={tmp_path / 'whole'}"]) == 0
    monkeypatch.setattr(fits, "HELD_BYTES", 1)
    monkeypatch.setattr(fits, "choose_fits", spy)
    assert main([*flags, f"--out={tmp_path / 'parts'}"]) == 0
    assert held == [3, 1, 3, 1]  # One for each device.
    pd.testing.assert_frame_equal(results(tmp_path / "parts"), results(tmp_path / "whole"))
