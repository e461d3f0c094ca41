import dataclasses

import numpy as np
import pandas as pd
import pytest

import mlgcn
from experiments import fits, options, runner
from experiments.benchmarks.inputs import protocol_rows
from experiments.main import main
from experiments.protocol import Protocol
from experiments.sweep import Cell, load_sweep
from mlgcn.graph import search
from mlgcn.runtime.resources import Resources
from mlgcn.selection.fitting import prepare_for
from tests.experiments.runs import GCN, results


def test_results_do_not_depend_on_batching_and_each_shape_compiles_once(
    toy, tmp_path, compilations
):
    methods = f"--methods={GCN},gcn_inductive:epochs=15:beta=0.3,lp"
    assert main([*toy, methods, f"--out={tmp_path / 'narrow'}"]) == 0
    assert main([*toy, methods, "--batch_size=3", f"--out={tmp_path / 'wide'}"]) == 0
    pd.testing.assert_frame_equal(
        results(tmp_path / "narrow"), results(tmp_path / "wide"), atol=1e-5
    )

    variants = "--methods=gcn:epochs=16,gcn:epochs=16:learning_rate=0.1"
    with compilations() as compiled:
        assert main([*toy, variants, "--folds=7", "--repeats=1", f"--out={tmp_path / 'new'}"]) == 0
    assert len(compiled) == 2  # The fit and the prediction.


def test_large_fits_that_shard_their_rows_equal_batched_fits(toy, tmp_path, compilations):
    flags = [*toy, "--repeats=2", f"--methods={GCN},mlknn"]
    assert main([*flags, f"--out={tmp_path / 'batched'}"]) == 0
    config = options.read_config(options.parse_flags([*flags, f"--out={tmp_path / 'rows'}"]), flags)
    with compilations() as compiled:
        assert not runner.run(
            dataclasses.replace(config, resources=Resources(least_rows_to_shard=10))
        )
    assert sum("_map_rows" in line for line in compiled) == 3  # Two searches, and mlknn's predict.
    pd.testing.assert_frame_equal(results(tmp_path / "rows"), results(tmp_path / "batched"))


@pytest.mark.usefixtures("faiss")
def test_the_search_flag_reaches_each_searching_method(toy, tmp_path, monkeypatch):
    def spy(rows, count, original=search.approximate_neighbours):
        searched.append((len(rows), count))
        return original(rows, count)

    searched = []
    monkeypatch.setattr(search, "approximate_neighbours", spy)
    flags = [f"--methods={GCN},mlknn", "--search=approximate", "--batch_size=2", "--repeats=1"]
    assert main([*toy, *flags, f"--out={tmp_path}"]) == 0
    assert searched == [(60, 11), (60, 11), (48, 10)]


def test_no_method_or_tuned_threshold_sees_a_test_label(toy, tmp_path, monkeypatch):
    def keep(y, scores, labels, **options):
        seen.append(np.stack([y, scores, labels]))
        return mlgcn.evaluate(y, scores, labels, **options)

    seen = []
    monkeypatch.setattr(fits, "evaluate", keep)
    arguments = [*toy, "--repeats=1", "--noise=0", f"--methods={GCN}:threshold=tuned,br"]
    assert main([*arguments, f"--out={tmp_path / 'a'}"]) == 0
    data = dict(np.load(tmp_path / "toy.npz"))
    test = Protocol().splits(data["y"], 1)[0].test
    data["y"][test] = 1 - data["y"][test]
    np.savez(tmp_path / "toy.npz", **data)
    assert main([*arguments, f"--out={tmp_path / 'b'}"]) == 0
    first, second = np.reshape(seen, (2, 2, 3, 12, 4))
    np.testing.assert_array_equal(first[:, 0], 1 - second[:, 0])
    np.testing.assert_array_equal(first[:, 1:], second[:, 1:])


def test_only_a_transductive_method_is_given_the_test_rows_and_never_their_labels(toy):
    flags = [*toy, "--methods=gcn,gcn_inductive"]
    sweep = load_sweep(options.read_config(options.parse_flags(flags), flags))
    rows, given = protocol_rows(sweep.config.datasets[0], 3, (0.1,))[2], []
    for pair in sweep.pairs:
        problem = fits.PairFits(sweep, pair).problem(Cell(0.1, 2))
        prepared = prepare_for(sweep.recipe(pair), problem)
        given.append(prepared.training_set(sweep.recipe(pair).method.traits, prepared.shapes))
    np.testing.assert_array_equal(given[0].x, np.vstack([rows.x_train, *rows.x_test]))
    np.testing.assert_array_equal(given[0].y, np.vstack([rows.y_train, np.nan * rows.y_test]))
    np.testing.assert_array_equal(given[1].x, rows.x_train)


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("br", {"threshold": "tuned"}),
        ("mlknn", {"top_k": 2}),
        ("cc", {"threshold": 0.7, "at_least_one": True}),
    ],
)
def test_an_estimator_reproduces_the_result_of_a_method_that_draws_nothing(
    toy, tmp_path, name, rule
):
    label = ":".join([name, *(f"{key}={value}" for key, value in rule.items())])
    assert main([*toy, f"--methods={label}", "--seed=5", "--noise=0", f"--out={tmp_path}"]) == 0
    data = mlgcn.load_dataset(tmp_path / "toy.npz")
    train, test, _ = Protocol(seed=5).splits(data.y, 4)[3]
    model = mlgcn.make_classifier(name, random_state=8, **rule).fit(data.x[train], data.y[train])
    x = data.x[test]
    expected = mlgcn.evaluate(
        data.y[test], model.predict_proba(x), model.predict(x), probabilities=True
    )
    assert dict(results(tmp_path).loc["toy", label, 0, 3]) == pytest.approx(expected, abs=1e-4)
