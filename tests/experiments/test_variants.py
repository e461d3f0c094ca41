import json

import numpy as np
import pandas as pd
import pytest

from experiments.main import main
from experiments.protocol import Protocol
from experiments.results.store import Store
from mlgcn.errors import Notice
from tests.experiments.runs import GCN, config, results


def test_lists_make_a_variant_for_each_combination_and_a_curve_for_each_setting():
    run = config("--methods=gcn:k=5/10,gcn:k=5:hidden=4,cc:order=1/0", "--hidden=4/8")
    sizes = {label: r.method.settings().get("hidden") for label, r in run.methods.items()}
    assert sizes == {
        "gcn:k=5:hidden=4": 4,
        "gcn:k=10:hidden=4": 4,
        "gcn:k=5:hidden=8": 8,
        "gcn:k=10:hidden=8": 8,
        "cc:order=1/0": None,
    }
    curves = {(name, setting): values for name, setting, values, _ in run.presentation.curves}
    assert len(curves) == 4
    assert curves["gcn:hidden=8", "k"] == {"gcn:k=5:hidden=8": 5, "gcn:k=10:hidden=8": 10}


def test_an_imported_estimators_list_is_a_curve_or_a_grid():
    methods = "--methods=sklearn.svm.SVC:C=1/10"
    assert list(config(methods).methods) == ["sklearn.svm.SVC:C=1", "sklearn.svm.SVC:C=10"]
    [recipe] = config(methods, "--tune").methods.values()
    assert recipe.tuning.grid == {"C": (1, 10)}


def test_tunings_flags_are_defaults_that_a_variant_overrides():
    methods = "--methods=gcn:k=5/10,br:tune_folds=4,br:tune=false:C=1/2,prior"
    gcn, br, *others = config(methods, "--tune", "--tune_folds=2").methods.values()
    assert (gcn.tuning.grid, gcn.tuning.folds, br.tuning.folds) == ({"k": (5, 10)}, 2, 4)
    assert [recipe.tuning for recipe in others] == [None] * 3
    br, cc = config("--methods=br:tune=true,cc", "--tune_metric=micro_f1").methods.values()
    assert (br.tuning.metric, cc.tuning) == ("micro_f1", None)


def test_choices_are_stored_and_shown_and_never_meet_untuned_results(toy, tmp_path, capsys):
    arguments = [*toy, "--methods=br,prior", "--repeats=3", f"--out={tmp_path}"]
    assert main([*arguments, "--tune", "--shard=0/2"]) == main([*arguments, "--tune"]) == 0
    grid = json.loads((tmp_path / "cells/toy/br/settings.json").read_text())["tune"]["C"]
    stored = Store(tmp_path).results()[:6]
    best = [grid[np.argmax(result.validation_scores)] for result in stored]
    assert [result.chosen for result in stored] == [{"C": value} for value in best]
    table = pd.read_csv(tmp_path / "results.csv", keep_default_na=False)
    assert list(table.iloc[:, -1]) == [f"C={value}" for value in best] + [""] * 6
    commonest = max(grid, key=best.count)  # The grid's order settles a tie.
    assert f"br chose C={commonest} ({best[:3].count(commonest)} of 3)" in capsys.readouterr().out

    assert main([*toy, f"--methods=br:C={best[0]}", f"--out={tmp_path}"]) == 0
    first = results(tmp_path).xs((0, 0), level=("noise", "repeat")).loc["toy"]
    np.testing.assert_allclose(first.loc["br"], first.loc[f"br:C={best[0]}"], atol=1e-4)

    assert main(arguments) == 1
    assert "and this run has no tuning" in capsys.readouterr().err
    assert main([*arguments, "--tune", "--tune_folds=2"]) == 1


def test_test_labels_cannot_change_what_is_chosen_and_training_labels_can(toy, tmp_path):
    def validation(flipped, name):
        y = data["y"].copy()
        y[flipped] = 1 - y[flipped]
        np.savez(tmp_path / "toy.npz", x=data["x"], y=y)
        methods = f"--methods={GCN}:learning_rate=0.001/0.01/0.1,br"
        assert main([*toy, methods, "--tune", "--repeats=1", f"--out={tmp_path / name}"]) == 0
        return [(r.chosen, r.validation_scores) for r in Store(tmp_path / name).results()]

    data = dict(np.load(tmp_path / "toy.npz"))
    [split] = Protocol().splits(data["y"], 1)
    clean = validation([], "clean")
    assert validation(split.test, "test") == clean
    assert all(a != b for a, b in zip(validation(split.train[:12], "train"), clean, strict=True))
    assert (clean[0], clean[2]) == (clean[1], clean[3])  # Nor can noise on the test rows.


def test_a_curve_knows_its_default_and_can_be_named():
    flags = ["--methods=mlknn:k=5/10", "--names=mlknn=ML-kNN"]
    shown = config(*flags).presentation
    assert (shown.curves[0].default, shown.names) == ("mlknn:k=10", {"mlknn": "ML-kNN"})


def test_a_rival_that_stays_untuned_is_named():
    flags = ["--methods=br,prior,sklearn.svm.LinearSVC", "--tune"]
    with pytest.warns(Notice) as notices:
        config(*flags)
    assert [str(each.message).split()[0] for each in notices] == ["sklearn.svm.LinearSVC"]
